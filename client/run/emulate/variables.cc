#include "client/run/emulate/variables.h"

#include "client/guest/protocol.h"
#include "common/base/text.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"

namespace kiln::emulating {
namespace {

// These caches would keep the real GPU's timings under the named GPU's keys. They would also give
// a later run cubins whose PTX is gone.
constexpr const char* kCacheVariables[] = {"CUDA_CACHE_PATH",
                                           "CUDA_TILE_CACHE_DIR",
                                           "CUEQ_TRITON_CACHE_DIR",
                                           "CUPY_CACHE_DIR",
                                           "CUTE_DSL_CACHE_DIR",
                                           "DG_JIT_CACHE_DIR",
                                           "FLASHINFER_AUTOTUNE_CACHE_DIR",
                                           "FLASHINFER_WORKSPACE_BASE",
                                           "FLASH_ATTENTION_CUTE_DSL_CACHE_DIR",
                                           "HELION_CACHE_DIR",
                                           "NUMBA_CACHE_DIR",
                                           "PYTORCH_KERNEL_CACHE_PATH",
                                           "QUACK_CACHE_DIR",
                                           "TILELANG_CACHE_DIR",
                                           "TORCHINDUCTOR_CACHE_DIR",
                                           "TORCH_EXTENSIONS_DIR",
                                           "TRITON_CACHE_DIR",
                                           "TRTLLM_DG_CACHE_DIR",
                                           "TVM_FFI_CACHE_DIR",
                                           "VLLM_CACHE_ROOT",
                                           "WARP_CACHE_PATH"};

std::string shown_attributes(const Gpus& gpus) {
  const v1::DeviceLimits& limits = gpus.named.limits();
  const uint32_t sm = sm_of(gpus.named);
  const uint32_t has_clusters = limits.blocks_per_cluster() > 0 ? 1 : 0;
  // The numbers are values of CUdevice_attribute. A GPU has tensor maps (127) if it has clusters.
  const std::pair<int, uint32_t> attributes[] = {{16, gpus.shown_sm_count()},
                                                 {39, limits.threads_per_sm()},
                                                 {75, sm / 10},
                                                 {76, sm % 10},
                                                 {81, limits.shared_bytes_per_sm()},
                                                 {97, limits.shared_bytes_per_block_opt_in()},
                                                 {106, limits.blocks_per_sm()},
                                                 {111, limits.reserved_shared_bytes_per_block()},
                                                 {120, has_clusters},
                                                 {127, has_clusters}};
  std::vector<std::string> words;
  for (const auto& [id, value] : attributes) words.push_back(fmt::format("{}={}", id, value));
  return join(words, " ");
}

}  // namespace

std::map<std::string, std::string> variables_for(const Gpus& gpus, const fs::path& scratch) {
  const uint32_t real = sm_of(gpus.real);
  std::map<std::string, std::string> variables = {
      {protocol::kEmulatedNameVariable, gpus.driver_name},
      {protocol::kEmulatedAttributesVariable, shown_attributes(gpus)},
      {protocol::kRealArchitectureVariable,
       runs_on(Target{.sm = real}, sm_of(gpus.named)) ? "" : std::to_string(real)},
      // This holds also if the program chooses a folder for CuPy.
      {"CUPY_CACHE_IN_MEMORY", "1"}};
  for (const char* name : kCacheVariables) {
    const fs::path folder = scratch / "caches" / lower(name);
    fs::create_directories(folder);
    variables[name] = folder;
  }
  return variables;
}

}  // namespace kiln::emulating
