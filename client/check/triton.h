// Reads the files that Triton keeps beside a cubin, which describe the kernel and its launch.
#pragma once

#include <optional>

#include "common/launch/dims.h"

namespace kiln::checking {

struct TritonFiles {
  // The text of the JSON file beside a cubin, if there is one.
  std::optional<std::string> json;
  // The text of the .ttir file, or "".
  std::string ir;
  // The cubin was found in a folder of Triton's cache, as opposed to one that ships it.
  bool is_cached = false;
};

struct TritonMetadata {
  uint32_t shared_bytes = 0;
  uint32_t warps = 0;
  Dims cluster = {1, 1, 1};
  uint32_t tensor_memory_columns = 0;
  // As CheckedKernel has it.
  std::string config;
  bool is_cached = false;

  // Returns `launch` with the shared memory, block and cluster that it leaves out filled in.
  v1::Launch complete(v1::Launch launch, const v1::Kernel& kernel) const;
  // Turns the verdict into a refusal if its GPU has too little tensor memory.
  void check_tensor_memory(v1::Verdict& verdict) const;
};

// Returns nothing if there is no JSON, or it is not Triton's. Throws a Refusal if it is damaged.
std::optional<TritonMetadata> read_triton_metadata(const TritonFiles& files);

v1::Error tensor_memory_error(const std::string& kernel, uint64_t columns, uint64_t limit,
                              const v1::Device& device);

}  // namespace kiln::checking
