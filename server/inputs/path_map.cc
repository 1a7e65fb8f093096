#include "server/inputs/path_map.h"

#include "common/base/text.h"

namespace kiln {

const Mount* PathMap::mount_of(std::string_view seen) const {
  for (const Mount& mount : mounts) {
    std::string_view rest = seen;
    if (consume(rest, mount.seen) && rest.starts_with('/')) return &mount;
  }
  return nullptr;
}

PathMap::Place PathMap::resolve(std::string_view seen) const {
  const Mount* mount = mount_of(seen);
  if (mount == nullptr) return {FileOwner::kCaller, absolute_in(anchor, seen)};
  // In one allocation, since a hit resolves a thousand paths or more.
  std::string path;
  path.reserve(mount->real.size() + seen.size());
  path.append(mount->real).append(seen.substr(mount->seen.size()));
  return {mount->owner, std::move(path)};
}

std::vector<std::string> PathMap::later_in_search(std::string_view seen) const {
  constexpr size_t kMaxFolders = 16;
  std::vector<std::string> later;
  std::string_view name;
  for (const Mount& mount : mounts) {
    if (!mount.searched || later.size() == kMaxFolders) continue;
    std::string_view rest = seen;
    if (!name.empty()) {
      later.push_back(std::string(mount.real).append(name));
    } else if (consume(rest, mount.seen) && rest.starts_with('/')) {
      name = rest;
    }
  }
  return later;
}

std::string PathMap::shown(std::string text) const {
  for (const Mount& mount : mounts) {
    if (mount.seen == mount.shown || !contains(text, mount.seen)) continue;
    text = replace_all(text, mount.seen + "/", absolute_in(mount.shown, ""));
  }
  return text;
}

}  // namespace kiln
