#include "common/files/resolver.h"

#include <fcntl.h>

#include "common/files/file_systems.h"

namespace kiln {
namespace {

const char* c_path(const ResolvedPath& resolved) {
  return resolved.path.empty() ? "/" : resolved.path.c_str();
}

}  // namespace

Resolver::Resolver() { read_status("/", root_.status); }

ResolvedPath Resolver::resolve(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return root_;
  const ResolvedPath& parent = folder(path.substr(0, slash));
  const std::string_view name = path.substr(slash + 1);
  ResolvedPath resolved{parent.path, parent.error};
  if (resolved.error == 0 && !S_ISDIR(parent.status.mode)) resolved.error = ENOTDIR;
  if (name == "..") {
    resolved.path.resize(resolved.path.empty() ? 0 : resolved.path.rfind('/'));
  } else if (!name.empty() && name != ".") {
    resolved.path.append("/").append(name);
  }
  if (resolved.error == 0) inspect(resolved);
  return resolved;
}

const ResolvedPath& Resolver::folder(std::string_view path) {
  const auto found = folders_.find(path);
  if (found != folders_.end()) return found->second;
  return folders_.emplace(path, resolve(path)).first->second;
}

void Resolver::inspect(ResolvedPath& resolved) {
  resolved.error = read_status(c_path(resolved), resolved.status);
  if (resolved.error == 0 && S_ISLNK(resolved.status.mode)) {
    std::error_code error;
    const fs::path target = fs::canonical(resolved.path, error);
    resolved.error = error.value();
    if (error) return;
    resolved.path = target == "/" ? "" : target.string();
    resolved.error = read_status(c_path(resolved), resolved.status);
  }
  if (resolved.error == 0) refresh(resolved);
}

// Another machine may have replaced the file. Only opening it makes NFS look its name up again.
void Resolver::refresh(ResolvedPath& resolved) {
  if (!S_ISREG(resolved.status.mode) && !S_ISDIR(resolved.status.mode)) return;
  const auto [known, is_new] = caches_attributes_.try_emplace(resolved.status.device);
  if (is_new) known->second = may_cache_attributes(c_path(resolved));
  if (!known->second) return;
  const Fd opened(::open(c_path(resolved), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  resolved.error = read_status(c_path(resolved), resolved.status);
}

}  // namespace kiln
