// Parses and formats targets, which are the GPU architectures that binaries are built for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

struct Target {
  uint32_t sm = 0;
  // 'a' for this architecture only, 'f' for its family, or 0.
  char suffix = 0;
  // True for a virtual architecture, which is spelt compute_XX and for which NVRTC makes only PTX.
  bool is_virtual = false;

  // Returns a name such as "sm_90a", even for a virtual target.
  std::string name() const;
  // Returns the value for -arch, such as "sm_90a" or "compute_90a".
  std::string option_value() const;
  bool suffix_exists() const;
  bool operator==(const Target&) const = default;
};

// Parses "sm_90a", "sm90", "compute_90", "90" or "9.0a", in upper or lower case. Returns nullopt
// for text that is not a target.
std::optional<Target> parse_target(std::string_view text);

// Splits a list of targets in PyTorch's or CMake's form, such as "8.0;8.6 9.0+PTX" or
// "80-real;90-virtual", or with one name per line, as nvidia-smi prints. Other text, such as a
// GPU's name, is not split at its spaces.
std::vector<std::string> split_targets(std::string_view text);

Target most_specific_target(uint32_t sm);

// Returns 13000 for "13.0" or "13.0.88", and 0 for text that is not a version.
uint32_t parse_cuda_version(std::string_view text);

// Returns "8.6" for 86.
std::string compute_capability(uint32_t sm);

}  // namespace kiln
