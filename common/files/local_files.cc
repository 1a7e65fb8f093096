#include "common/files/local_files.h"

#include <fcntl.h>

#include <climits>
#include <list>

#include "common/base/bounded_read.h"
#include "common/base/text.h"
#include "common/config/input_limits.h"
#include "common/files/file_systems.h"

namespace kiln {
namespace {

// A path with its links and dots resolved. Past a missing part the rest is taken as written.
struct Resolved {
  std::string path;
  // Why it cannot be reached, or 0.
  int error = 0;
  struct stat status {};
};

// Resolves each folder once, so that a query costs about one system call for each file.
class Resolver {
 public:
  Resolver() { ::stat("/", &root_.status); }

  Resolved resolve(std::string_view path) {
    const size_t slash = path.rfind('/');
    if (slash == std::string_view::npos) return root_;
    const Resolved& parent = folder(path.substr(0, slash));
    const std::string_view name = path.substr(slash + 1);
    Resolved resolved{parent.path, parent.error};
    if (resolved.error == 0 && !S_ISDIR(parent.status.st_mode)) resolved.error = ENOTDIR;
    if (name == "..") {
      resolved.path.resize(resolved.path.empty() ? 0 : resolved.path.rfind('/'));
    } else if (!name.empty() && name != ".") {
      resolved.path.append("/").append(name);
    }
    if (resolved.error == 0) inspect(resolved);
    return resolved;
  }

 private:
  // `path` must outlive this.
  const Resolved& folder(std::string_view path) {
    const auto found = folders_.find(path);
    if (found != folders_.end()) return found->second;
    return folders_.emplace(path, resolve(path)).first->second;
  }

  // Another machine may have changed it. Opening a file or a folder makes NFS ask the server, and
  // a forced statx does so for the other kinds.
  void refresh(Resolved& resolved) {
    if (!S_ISREG(resolved.status.st_mode) && !S_ISDIR(resolved.status.st_mode)) return;
    const char* path = resolved.path.empty() ? "/" : resolved.path.c_str();
    const auto [known, is_new] = caches_attributes_.try_emplace(resolved.status.st_dev);
    if (is_new) known->second = may_cache_attributes(path);
    if (!known->second) return;
    const Fd opened(::open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    struct statx ignored {};
    ::statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &ignored);
    if (::stat(path, &resolved.status) != 0) resolved.error = errno;
  }

  void inspect(Resolved& resolved) {
    if (::lstat(resolved.path.empty() ? "/" : resolved.path.c_str(), &resolved.status) != 0) {
      resolved.error = errno;
    } else if (S_ISLNK(resolved.status.st_mode)) {
      std::error_code error;
      const fs::path target = fs::canonical(resolved.path, error);
      resolved.error = error.value();
      if (error) return;
      resolved.path = target == "/" ? "" : target.string();
      if (::stat(target.c_str(), &resolved.status) != 0) resolved.error = errno;
    }
    if (resolved.error == 0) refresh(resolved);
  }

  Resolved root_;
  // By device.
  std::unordered_map<dev_t, bool> caches_attributes_;
  std::unordered_map<std::string_view, Resolved> folders_;
};

bool well_formed(const std::string& path) {
  return path.starts_with('/') && path.size() < PATH_MAX && path.find('\0') == std::string::npos;
}

}  // namespace

LocalFiles::LocalFiles(const std::vector<fs::path>& roots, DigestCache& digests, Links links)
    : digests_(digests), links_(links) {
  std::list<std::string> absolute;
  Resolver resolver;
  for (const fs::path& root : roots)
    roots_.push_back(resolver.resolve(absolute.emplace_back(fs::absolute(root))).path + "/");
}

bool LocalFiles::allowed(std::string_view resolved) const {
  return std::any_of(roots_.begin(), roots_.end(), [&](std::string_view root) {
    root.remove_suffix(1);
    if (!resolved.starts_with(root)) return false;
    const std::string_view below = resolved.substr(root.size());
    return below.empty() || (below[0] == '/' && !contains(below, "/."));
  });
}

v1::FileAnswer LocalFiles::answer(const v1::FileQuery& query) {
  Resolver resolver;
  v1::FileAnswer answer;
  answer.mutable_files()->Reserve(query.paths_size());
  for (const std::string& path : query.paths()) {
    v1::FileState& state = *answer.add_files();
    if (!well_formed(path)) continue;
    const Resolved resolved = resolver.resolve(path);
    const bool through_own_link =
        links_ == Links::kMayLeadAnywhere && !contains(path, "/..") && allowed(path);
    if (!through_own_link && !allowed(resolved.path)) {
      state.set_kind(v1::FileState::OUTSIDE_ROOTS);
    } else if (resolved.error == 0 && S_ISREG(resolved.status.st_mode)) {
      describe(resolved.path, resolved.status, query.want_content(), state);
    } else if (!has(std::array{0, ENOENT, ENOTDIR, ENAMETOOLONG, ELOOP, EACCES}, resolved.error)) {
      // A failing disk must not pass for a missing header, or the failure would be cached.
      state.set_kind(v1::FileState::UNREADABLE);
    }
  }
  return answer;
}

void LocalFiles::describe(const std::string& resolved, struct stat status, bool want_content,
                          v1::FileState& state) {
  std::optional<std::string> digest = want_content ? std::nullopt : digests_.find(status);
  if (!digest) {
    state.set_kind(v1::FileState::UNREADABLE);
    const Fd fd(::open(resolved.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    if (!fd || ::fstat(fd.get(), &status) != 0) return;
    if (!S_ISREG(status.st_mode)) return;
    try {
      std::string content = read_all(fd.get(), resolved, message_size_limit().bytes);
      digest = sha256(content);
      digests_.remember(status, *digest);
      if (want_content) state.set_content(std::move(content));
    } catch (const FileTooLarge&) {
      if (want_content) return;
      // No message could carry it. Its size makes the daemon refuse it and name the limit, and this
      // digest matches no file that was ever read.
      digest = std::string(kDigestBytes, '\0');
    } catch (const std::system_error&) {
      return;
    }
  }
  state.set_kind(v1::FileState::PRESENT);
  state.set_sha256(std::move(*digest));
  state.set_size(static_cast<uint64_t>(status.st_size));
  state.set_identity(identity_of(status));
  state.set_modified(status.st_mtime);
}

}  // namespace kiln
