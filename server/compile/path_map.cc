#include "server/compile/path_map.h"

#include "common/base/text.h"

namespace kiln {

PathMap::Place PathMap::resolve(std::string_view seen) const {
  for (const Mount& mount : mounts) {
    std::string_view rest = seen;
    if (consume(rest, mount.seen) && rest.starts_with('/')) {
      return {mount.owner, std::string(mount.real).append(rest)};
    }
  }
  return {FileOwner::kCaller, absolute_in(anchor, seen)};
}

std::string PathMap::shown(std::string text) const {
  for (const Mount& mount : mounts) {
    if (mount.seen == mount.shown || !contains(text, mount.seen)) continue;
    text = replace_all(text, mount.seen + "/", absolute_in(mount.shown, ""));
  }
  return text;
}

std::string absolute_in(std::string_view folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(path);
}

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace kiln
