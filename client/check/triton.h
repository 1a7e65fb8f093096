// Reads the files that Triton keeps beside a cubin, which describe the kernel and its launch.
#pragma once

#include <optional>

#include "common/launch/dims.h"

namespace kiln::checking {

struct TritonFiles {
  // The text of the JSON file beside the cubin, or nullopt if there is no such file.
  std::optional<std::string> json;
  // The text of the .ttir file, or "".
  std::string ir;
  // True if the cubin was found in Triton's cache, where Triton would compile the kernel again for
  // another GPU. False for a cubin that a package ships.
  bool is_cached = false;
};

struct TritonMetadata {
  uint32_t shared_bytes = 0;
  uint32_t warps = 0;
  Dims cluster = {1, 1, 1};
  uint32_t tensor_memory_columns = 0;
  // The kernel's warps, stages and tiles as text, for the `config` field of CheckedKernel.
  std::string config;
  bool is_cached = false;

  // Returns `launch`, with any missing shared memory, block and cluster filled in from the
  // metadata.
  v1::Launch complete(v1::Launch launch, const v1::Kernel& kernel) const;
  // Turns the verdict into a refusal if its GPU has too little tensor memory.
  void check_tensor_memory(v1::Verdict& verdict) const;
};

// Returns nullopt if there is no JSON file, or if Triton did not write the file. Throws a Refusal
// if the file is damaged.
std::optional<TritonMetadata> read_triton_metadata(const TritonFiles& files);

v1::Error tensor_memory_error(const std::string& kernel, uint64_t columns, uint64_t limit,
                              const v1::Device& device);

}  // namespace kiln::checking
