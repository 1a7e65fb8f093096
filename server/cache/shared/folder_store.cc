// The shared tier as files: ROOT/v1/<3 digits of the id>/<id>, the same under v1/chunks by digest,
// and v1/kiln-records-1/<name>. A file is written under another name and renamed, and never changed
// in place, so NFS needs no locks. Nothing that is made here is more open than ROOT is.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "server/cache/shared/stored_files.h"
#include "server/cache/shared/transport.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

constexpr size_t kShardDigits = 3;
// A partial file that is this old was left behind by a writer that died.
constexpr std::time_t kAbandonedAfterSeconds = 3600;

// Other nodes add and remove files all the time, so one that has gone is passed over.
std::vector<StoredFile> files_in(const fs::path& folder, std::string_view prefix) {
  std::vector<StoredFile> files;
  std::error_code missing;
  for (fs::directory_iterator at(folder, missing), end; at != end; at.increment(missing)) {
    struct stat status {};
    if (at->path().filename().native().starts_with(prefix) &&
        ::lstat(at->path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      files.push_back({at->path(), status.st_mtime, static_cast<uint64_t>(status.st_size)});
    }
  }
  return files;
}

// A link is no shard, since Kiln makes none and it could lead anywhere.
std::vector<fs::path> shards_in(const fs::path& folder) {
  std::vector<fs::path> shards;
  std::error_code missing;
  for (fs::directory_iterator at(folder, missing), end; at != end; at.increment(missing)) {
    if (is_lower_hex(at->path().filename().native(), kShardDigits) && !at->is_symlink(missing))
      shards.push_back(at->path());
  }
  return shards;
}

mode_t mode_of_folder(const fs::path& folder) {
  struct stat status {};
  if (::stat(folder.c_str(), &status) != 0) throw_errno("cannot use " + folder.string());
  if (!S_ISDIR(status.st_mode)) throw std::runtime_error(folder.string() + " is not a folder");
  return status.st_mode & (S_ISVTX | ACCESSPERMS);
}

// Makes `folder` and those above it that are missing. The umask applies to `mode`.
void make_folders(const fs::path& folder, mode_t mode) {
  if (::access(folder.c_str(), F_OK) == 0) return;
  make_folders(folder.parent_path(), mode);
  if (::mkdir(folder.c_str(), mode) != 0 && errno != EEXIST)
    throw_errno("cannot make " + folder.string());
}

// A tier that Kiln has to make is private, except in a team's folder, which its group can write and
// others cannot.
mode_t mode_for_new_tier(fs::path folder) {
  while (::access(folder.c_str(), F_OK) != 0) folder = folder.parent_path();
  const bool is_teams = (mode_of_folder(folder) & (S_IWGRP | S_IWOTH)) == S_IWGRP;
  return is_teams ? S_IRWXU | S_IRWXG : S_IRWXU;
}

bool mark_used(const fs::path& path) {
  // Another user's file cannot be marked, but it exists. An I/O error does not mean that the file
  // is missing either.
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
        top_(percent_decoded(options.url.substr(7))),
        root_(top_ / "v1"),
        records_(root_ / "kiln-records-1") {
    if (!root_.is_absolute() || options.url == "file://") {
      throw std::runtime_error("--remote-cache needs an absolute path, as in file:///shared/kiln");
    }
    if (!options.is_automatic) check_no_ca_is_given(options, "file://");
  }

  std::string address() const override { return options_.url; }

  void ping() override {
    try {
      make_folders(root_, prepare_top());
    } catch (const std::runtime_error& problem) {
      throw Unreachable(problem.what());
    }
  }

  // Whoever can write a folder above it can put another in its place.
  bool is_private() override {
    std::error_code problem;
    const fs::path whole = fs::canonical(root_, problem);
    if (problem) throw Unreachable(problem.message());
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
    std::vector<StoredFile> files = files_in(shard_of(group), group);
    sort_newest_first(files);
    std::vector<std::string> ids;
    ids.reserve(files.size());
    for (const StoredFile& file : files) ids.push_back(file.name());
    return ids;
  }

  std::vector<std::string> ids_starting_with(const std::string& prefix) override {
    // A folder that is not mounted must not pass for an empty one.
    ping();
    return ids_in(prefix);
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

  std::vector<std::string> record_names() override {
    std::vector<std::string> names;
    std::error_code problem;
    for (fs::directory_iterator at(records_, problem), end; at != end; at.increment(problem))
      names.push_back(at->path().filename());
    if (problem) throw_unless_missing(problem);
    return names;
  }

  std::string get_record(const std::string& name) override {
    try {
      return read_file(records_ / name);
    } catch (const std::system_error& problem) {
      throw_unless_missing(problem.code());
      return "";
    }
  }

  void put_record(const std::string& name, const std::string& text) override {
    write(records_ / name, text);
  }

  void erase_record(const std::string& name) override { fs::remove(records_ / name); }

  std::vector<StoredFile> list_files() override {
    std::vector<StoredFile> files;
    for (const bool is_chunk : {false, true}) {
      for (const fs::path& shard : shards_in(is_chunk ? root_ / "chunks" : root_)) {
        for (StoredFile& file : files_in(shard, "")) {
          const std::string name = file.name();
          file.is_chunk = is_chunk;
          if (is_lower_hex(name, 2 * kDigestBytes) && name.starts_with(shard.filename().native())) {
            files.push_back(std::move(file));
          } else if (name.starts_with(".kiln-partial-") &&
                     std::time(nullptr) - file.used > kAbandonedAfterSeconds) {
            remove_file(file);
          }
        }
      }
    }
    return files;
  }

  std::string read_start(const StoredFile& file, size_t bytes) override {
    const Fd fd(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string start(bytes, '\0');
    const ssize_t count = fd ? ::read(fd.get(), start.data(), bytes) : 0;
    start.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    return start;
  }

  void remove_file(const StoredFile& file) override { ::unlink(file.path.c_str()); }

 private:
  fs::path shard_of(const std::string& hex) const { return root_ / hex.substr(0, kShardDigits); }
  fs::path chunk_path(const std::string& digest) const {
    return root_ / "chunks" / digest.substr(0, kShardDigits) / digest;
  }

  // A record that cannot be read must not pass for one that is missing.
  void throw_unless_missing(const std::error_code& problem) const {
    if (problem == std::errc::no_such_file_or_directory) return;
    const std::string said =
        fmt::format("cannot read {}: {}", records_.string(), problem.message());
    if (problem == std::errc::permission_denied) throw std::runtime_error(said);
    throw Unreachable(said);
  }

  // Makes the tier's folder if it is missing. Returns the mode for folders within it.
  mode_t prepare_top() const try {
    make_folders(top_, options_.is_automatic ? S_IRWXU : mode_for_new_tier(top_));
    return mode_of_folder(top_) | S_IRWXU;
  } catch (const std::runtime_error& problem) {
    throw Unreachable(problem.what());
  }

  void write(const fs::path& path, const std::string& bytes) try {
    const mode_t mode = prepare_top();
    make_folders(path.parent_path(), mode);
    const ScopedPath partial(partial_path(path));
    Fd fd(::open(partial.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                 mode & DEFFILEMODE));
    if (!fd) throw_errno("cannot write " + path.string());
    write_all(fd.get(), bytes, path);
    // NFS reports a failed write at close.
    if (::close(fd.release()) != 0 || ::rename(partial.path().c_str(), path.c_str()) != 0)
      throw_errno("cannot write " + path.string());
  } catch (const std::system_error& problem) {
    // If only a folder within the tier is closed to this user, other writes will succeed.
    if (::access(root_.c_str(), W_OK) != 0 && (errno == EACCES || errno == EROFS))
      throw WriteDenied(problem.what());
    throw;
  }

  const SharedOptions options_;
  // The folder that the URL names.
  const fs::path top_;
  const fs::path root_;
  const fs::path records_;
};

}  // namespace

std::shared_ptr<SharedStore> make_folder_store(const SharedOptions& options) {
  return std::make_shared<FolderStore>(options);
}

}  // namespace kiln
