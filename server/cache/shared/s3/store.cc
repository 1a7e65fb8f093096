// The shared tier in an S3 bucket: PREFIX/v1/entries/<group>/<id>, PREFIX/v1/chunks/<digest> and
// PREFIX/v1/kiln-records-1/<name>. S3 knows only when an object was written, so one that is in use
// is written again now and then.
#include "common/base/digest.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "server/cache/entry.h"
#include "server/cache/shared/s3/bucket.h"
#include "server/cache/shared/stored_files.h"

namespace kiln {
namespace {

std::string group_folder(const std::string& group_or_id) {
  return "v1/entries/" + group_or_id.substr(0, 2 * kGroupBytes) + "/";
}

std::string entry_object(const std::string& id) { return group_folder(id) + id; }

std::string chunk_object(const std::string& digest) { return "v1/chunks/" + digest; }

std::string record_object(const std::string& name) { return "v1/kiln-records-1/" + name; }

class S3Store : public SharedStore {
 public:
  explicit S3Store(const SharedOptions& options)
      : bucket_(options), max_age_(options.max_age.value_or(kDefaultRemoteMaxAge)) {}

  std::string address() const override { return bucket_.address(); }

  void ping() override { bucket_.list("v1/ping", 1); }

  void renew_credentials() override { bucket_.renew_credentials(); }

  std::vector<std::string> ids_in(const std::string& group) override {
    std::vector<StoredFile> objects = bucket_.list(group_folder(group), 8 * kMaxInGroup);
    sort_newest_first(objects);
    std::vector<std::string> ids(objects.size());
    std::ranges::transform(objects, ids.begin(), &StoredFile::name);
    return ids;
  }

  std::vector<std::string> ids_starting_with(const std::string& prefix) override {
    const std::vector<StoredFile> objects = bucket_.list("v1/entries/" + prefix);
    std::vector<std::string> ids(objects.size());
    std::ranges::transform(objects, ids.begin(), &StoredFile::name);
    return ids;
  }

  std::vector<std::string> get(const std::vector<std::string>& ids) override {
    std::vector<std::string> found(ids.size());
    parallel_for(ids.size(), kMaxCompared,
                 [&](size_t i) { found[i] = bucket_.get(entry_object(ids[i])).value_or(""); });
    std::erase(found, "");
    return found;
  }

  void erase(const std::string& id) override { bucket_.remove(entry_object(id)); }

  void put(const std::string& id, const std::string& sealed) override {
    bucket_.put(entry_object(id), sealed);
  }

  std::optional<std::string> get_chunk(const std::string& digest) override {
    return bucket_.get(chunk_object(digest));
  }

  void put_chunk(const std::string& digest, const std::string& bytes) override {
    bucket_.put(chunk_object(digest), bytes);
  }

  bool touch(const std::string& id) override { return keep(entry_object(id)); }
  bool touch_chunk(const std::string& digest) override { return keep(chunk_object(digest)); }

  std::vector<std::string> record_names() override {
    const std::vector<StoredFile> objects = bucket_.list(record_object(""));
    std::vector<std::string> names(objects.size());
    std::ranges::transform(objects, names.begin(), &StoredFile::name);
    return names;
  }

  std::string get_record(const std::string& name) override {
    return bucket_.get(record_object(name)).value_or("");
  }

  void put_record(const std::string& name, const std::string& text) override {
    bucket_.put(record_object(name), text);
  }

  void erase_record(const std::string& name) override { bucket_.remove(record_object(name)); }

  std::vector<StoredFile> list_files() override {
    std::vector<StoredFile> files;
    for (const bool is_chunk : {false, true}) {
      for (StoredFile& file : bucket_.list(is_chunk ? "v1/chunks/" : "v1/entries/")) {
        const std::string name = file.name();
        file.is_chunk = is_chunk;
        if (is_lower_hex(name, 2 * kDigestBytes) &&
            file.path == (is_chunk ? chunk_object(name) : entry_object(name))) {
          files.push_back(std::move(file));
        }
      }
    }
    return files;
  }

  std::string read_start(const StoredFile& file, size_t bytes) override {
    // Tidying can take longer than credentials last.
    bucket_.renew_credentials();
    return bucket_.get_start(file.path, bytes).value_or("");
  }

  void remove_file(const StoredFile& file) override { bucket_.remove(file.path); }

 private:
  bool keep(const std::string& key) {
    const std::optional<ObjectHead> head = bucket_.head(key);
    if (!head) return false;
    const Seconds age(std::difftime(std::time(nullptr), head->written));
    if (age < std::min(max_age_ / 4, Seconds(86400))) return true;
    // Where old versions stay, an object is written only as often as it must be to stay in the
    // tier.
    if (head->is_versioned && age < max_age_ * 0.75 && !bucket_.remove_old_versions(key))
      return true;
    // Not a copy onto itself, which some services take for a change of metadata alone.
    const std::optional<std::string> bytes = bucket_.get(key);
    if (bytes) bucket_.put(key, *bytes);
    return bytes.has_value();
  }

  Bucket bucket_;
  const Seconds max_age_;
};

}  // namespace

std::shared_ptr<SharedStore> make_s3_store(const SharedOptions& options) {
  return std::make_shared<S3Store>(options);
}

}  // namespace kiln
