#include "server/inputs/likely_reads.h"

namespace kiln {
namespace {

std::string searched_folders(const PathMap& paths) {
  std::string folders;
  for (const Mount& mount : paths.mounts) folders += mount.searched ? mount.real + '\0' : "";
  return folders;
}

}  // namespace

std::shared_ptr<const Manifest> LikelyReads::find(const PathMap& paths) {
  const MutexLock lock(mutex_);
  const auto* known = manifests_.find(searched_folders(paths));
  return known != nullptr ? *known : nullptr;
}

void LikelyReads::remember(const PathMap& paths, const Manifest& manifest) {
  const std::string folders = searched_folders(paths);
  // With no such folders, there is nothing to tell one caller's paths from another's.
  if (folders.empty()) return;
  const MutexLock lock(mutex_);
  const auto* known = manifests_.find(folders);
  if (known != nullptr && (*known)->size() >= manifest.size()) return;
  manifests_.put(folders, std::make_shared<const Manifest>(manifest),
                 bytes_in(manifest) + folders.size());
}

}  // namespace kiln
