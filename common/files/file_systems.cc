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

}  // namespace kiln
