#include "client/run/emulate/results.h"

#include <map>

namespace kiln::emulating {

int driver_result(v1::ErrorCode code) {
  switch (code) {
    case v1::NO_KERNEL_IMAGE: return 209;
    case v1::KERNEL_NOT_FOUND: return 500;
    case v1::REGISTERS_EXCEEDED: return 701;
    // On the named GPU, the launch would start, and the next synchronisation would give this.
    case v1::ARCH_GUARD_STUB: return 719;
    case v1::COOPERATIVE_GRID_TOO_LARGE: return 720;
    case v1::INVALID_CLUSTER: return 912;
    default: return 1;
  }
}

std::string result_name(int result) {
  static const std::map<int, std::string> names = {{1, "INVALID_VALUE"},
                                                   {200, "INVALID_IMAGE"},
                                                   {209, "NO_BINARY_FOR_GPU"},
                                                   {218, "INVALID_PTX"},
                                                   {222, "UNSUPPORTED_PTX_VERSION"},
                                                   {500, "NOT_FOUND"},
                                                   {701, "LAUNCH_OUT_OF_RESOURCES"},
                                                   {719, "LAUNCH_FAILED"},
                                                   {720, "COOPERATIVE_LAUNCH_TOO_LARGE"},
                                                   {801, "NOT_SUPPORTED"},
                                                   {912, "INVALID_CLUSTER_SIZE"}};
  const auto found = names.find(result);
  return found == names.end() ? "error " + std::to_string(result) : "CUDA_ERROR_" + found->second;
}

}  // namespace kiln::emulating
