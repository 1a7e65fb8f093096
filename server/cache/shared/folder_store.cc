// The shared tier as files: ROOT/v1/<3 digits of the id>/<id>, and the same under v1/chunks by
// digest. A file is written under another name and renamed, and never changed in place, so NFS
// needs no locks.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "server/cache/shared/bounds.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

// Other nodes add and remove files all the time, so one that has gone is passed over.
void list_into(std::vector<StoredFile>& files, const fs::path& folder, std::string_view prefix) {
  std::error_code missing;
  for (fs::directory_iterator at(folder, missing), end; at != end; at.increment(missing)) {
    struct stat status {};
    if (at->path().filename().native().starts_with(prefix) &&
        ::lstat(at->path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      files.push_back({at->path(), status.st_mtime, static_cast<uint64_t>(status.st_size)});
    }
  }
}

bool mark_used(const fs::path& path) {
  // One of another user's cannot be marked, but is there. A failing disk says nothing of that.
  return ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0 || ::access(path.c_str(), F_OK) == 0;
}

std::optional<std::string> read_and_mark_used(const fs::path& path) {
  try {
    std::string bytes = read_file(path);
    mark_used(path);
    return bytes;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

class FolderStore : public SharedStore {
 public:
  explicit FolderStore(const SharedOptions& options)
      : options_(options),
        bounds_(options),
        root_(fs::path(percent_decoded(options.url.substr(7))) / "v1") {
    if (!root_.is_absolute() || options.url == "file://") {
      throw std::runtime_error("--remote-cache needs an absolute path, as in file:///shared/kiln");
    }
  }

  std::string address() const override { return options_.url; }

  void ping() override {
    std::error_code problem;
    fs::create_directories(root_, problem);
    if (problem) throw Unreachable(problem.message());
  }

  // Whoever can write a folder above it can put another in its place.
  bool is_private() override {
    const fs::path whole = fs::canonical(root_);
    fs::path folder;
    for (const fs::path& part : whole) {
      struct stat status {};
      if (::stat((folder /= part).c_str(), &status) != 0) return false;
      const bool is_own = status.st_uid == ::geteuid();
      if (is_own && (status.st_mode & (S_IXGRP | S_IXOTH)) == 0) return true;
      const bool guards_its_names = (status.st_mode & S_ISVTX) != 0 && folder != whole;
      if (!is_own && status.st_uid != 0) return false;
      if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && !guards_its_names) return false;
    }
    return true;
  }

  std::vector<std::string> ids_in(const std::string& group) override {
    std::vector<StoredFile> files;
    list_into(files, shard_of(group), group);
    sort_newest_first(files);
    std::vector<std::string> ids;
    ids.reserve(files.size());
    for (const StoredFile& file : files) ids.push_back(file.name());
    return ids;
  }

  std::vector<std::string> get(const std::vector<std::string>& ids) override {
    std::vector<std::string> found;
    for (const std::string& id : ids) {
      if (std::optional<std::string> sealed = read_and_mark_used(shard_of(id) / id))
        found.push_back(std::move(*sealed));
    }
    return found;
  }

  void erase(const std::string& id) override { fs::remove(shard_of(id) / id); }

  void put(const std::string& id, const std::string& sealed) override {
    write(shard_of(id) / id, sealed);
  }

  std::optional<std::string> get_chunk(const std::string& digest) override {
    return read_and_mark_used(chunk_path(digest));
  }

  void put_chunk(const std::string& digest, const std::string& bytes) override {
    write(chunk_path(digest), bytes);
  }

  bool touch(const std::string& id) override { return mark_used(shard_of(id) / id); }
  bool touch_chunk(const std::string& digest) override { return mark_used(chunk_path(digest)); }

  void tidy() override {
    if (!bounds_.take_turn()) return;
    std::vector<StoredFile> files;
    for (const fs::path& shards : {root_, root_ / "chunks"}) {
      std::error_code missing;
      for (fs::directory_iterator at(shards, missing), end; at != end; at.increment(missing))
        list_into(files, at->path(), "");
    }
    for (const StoredFile& file : files) {
      // What a writer that died left behind.
      if (file.name().starts_with(".kiln-partial-") &&
          std::time(nullptr) - file.used > StoreBounds::kHour) {
        ::unlink(file.path.c_str());
      }
    }
    for (const std::string& path : bounds_.exceeded_by(std::move(files))) ::unlink(path.c_str());
  }

 private:
  fs::path shard_of(const std::string& hex) const { return root_ / hex.substr(0, 3); }
  fs::path chunk_path(const std::string& digest) const {
    return root_ / "chunks" / digest.substr(0, 3) / digest;
  }

  void write(const fs::path& path, const std::string& bytes) {
    fs::create_directories(path.parent_path());
    write_file(path, bytes);
    bounds_.count_written(bytes.size());
  }

  const SharedOptions options_;
  StoreBounds bounds_;
  const fs::path root_;
};

}  // namespace

std::shared_ptr<SharedStore> make_folder_store(const SharedOptions& options) {
  return std::make_shared<FolderStore>(options);
}

}  // namespace kiln
