// The limits of each compute capability. docs/reference/launch-checks.md says where the figures
// come from.
#pragma once

#include <cstdint>
#include <span>

namespace kiln {

// Compute capabilities are numbers here: 86 is 8.6.
struct Architecture {
  uint32_t sm;
  uint32_t shared_opt_in;
  uint32_t threads_per_sm;
  uint32_t blocks_per_sm;
  // 0 where named barriers do not limit occupancy.
  uint32_t barrier_slots;
  // The maximum blocks per cluster with the non-portable opt-in, or 0 if there are no clusters.
  uint32_t non_portable_cluster;
  // Whether an error may suggest this architecture as a target. True if CUDA 13.0 compiles for it.
  bool suggested;

  uint32_t reserved_shared() const { return sm >= 80 ? 1024 : 0; }
  uint32_t tensor_memory_columns() const {
    return sm == 107 ? 576 : sm >= 100 && sm < 120 ? 512 : 0;
  }
};

constexpr uint32_t kDefaultSharedBytes = 49152;
constexpr uint32_t kRegistersPerSm = 65536;
constexpr uint32_t kThreadsPerBlock = 1024;
constexpr uint32_t kPortableCluster = 8;
constexpr uint32_t kLocalBytesPerThread = 512 * 1024;
constexpr uint32_t kWarpSize = 32;

std::span<const Architecture> architectures();
// Returns null if Kiln does not know the limits of this architecture.
const Architecture* find_architecture(uint32_t sm);

}  // namespace kiln
