// What a binary is built for.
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
  // Spelt compute_XX: NVRTC stops at PTX.
  bool is_virtual = false;

  // "sm_90a", whether virtual or not.
  std::string name() const;
  // As -arch takes it.
  std::string option_value() const;
  bool suffix_exists() const;
  bool operator==(const Target&) const = default;
};

// Reads "sm_90a", "sm90", "compute_90", "90" and "9.0a", in any case.
std::optional<Target> parse_target(std::string_view text);

// A list as PyTorch or CMake has it, such as "8.0;8.6 9.0+PTX" or "80-real;90-virtual", or with one
// name to a line, as nvidia-smi prints it. What is no such list, as a GPU's name, stays whole.
std::vector<std::string> split_targets(std::string_view text);

Target most_specific_target(uint32_t sm);

// "13.0" or "13.0.88" as 13000, and what is no version as 0.
uint32_t parse_cuda_version(std::string_view text);

// 86 as "8.6".
std::string compute_capability(uint32_t sm);

}  // namespace kiln
