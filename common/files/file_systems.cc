#include "common/files/file_systems.h"

#include <sys/vfs.h>

#include "common/base/text.h"

namespace kiln {
namespace {

// NFS, SMB in three forms, Lustre, GPFS, BeeGFS, Ceph, AFS, PanFS, WekaFS, 9P, GFS2 and OCFS2.
constexpr uint32_t kNetworkTypes[] = {0x6969,     0x517b,     0xff534d42, 0xfe534d42, 0x0bd00bd0,
                                      0x47504653, 0x19830326, 0x00c36400, 0x5346414f, 0xaad7aaea,
                                      0x18031977, 0x01021997, 0x01161970, 0x7461636f};
constexpr uint32_t kFuse = 0x65735546;
constexpr uint32_t kNfsType = 0x6969;
constexpr uint32_t kOverlayType = 0x794c7630;
constexpr uint32_t kDiskTypes[] = {0xef53, 0x58465342, 0x9123683e, 0xf2f52010};
constexpr uint32_t kImageTypes[] = {0x73717368, 0xe0f5e1e2, 0x9660};

uint32_t file_system_of(fs::path path) {
  struct statfs status {};
  while (::statfs(path.c_str(), &status) != 0 && path.has_relative_path())
    path = path.parent_path();
  return static_cast<uint32_t>(status.f_type);
}

}  // namespace

bool on_network_file_system(const fs::path& path) {
  return has(kNetworkTypes, file_system_of(path));
}

bool may_cache_attributes(const fs::path& path) {
  const uint32_t type = file_system_of(path);
  return type == kFuse || has(kNetworkTypes, type);
}

FileSystemKind file_system_kind(int descriptor) {
  struct statfs status {};
  if (::fstatfs(descriptor, &status) != 0) return FileSystemKind::kOther;
  const auto type = static_cast<uint32_t>(status.f_type);
  if (has(kDiskTypes, type)) return FileSystemKind::kDisk;
  if (has(kImageTypes, type)) return FileSystemKind::kImage;
  if (type == kNfsType) return FileSystemKind::kNfs;
  return type == kOverlayType ? FileSystemKind::kOverlay : FileSystemKind::kOther;
}

}  // namespace kiln
