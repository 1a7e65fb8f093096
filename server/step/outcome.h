// What one run of any tool gave. The cache stores this, and knows nothing of what it means.
#pragma once

#include <map>

#include "server/step/manifest.h"

namespace kiln {

// The outputs that can be an artifact's binary. A tool may have others.
constexpr const char* kCubinOutput = "cubin";
constexpr const char* kPtxOutput = "ptx";
constexpr const char* kLtoIrOutput = "lto-ir";
constexpr const char* kFatbinOutput = "fatbin";

struct Outcome {
  enum class Reuse {
    kStore,
    // Good for those who wait for it now, but the same inputs might not give it again.
    kShare,
    // An input changed under the run, so its manifest does not describe it.
    kPrivate,
  };

  // For listings.
  std::string name;
  std::string target;
  // The name of the tool that made it. It is empty for what 1.0 and 1.1 stored.
  std::string tool;
  // As the driver API counts, or 0 if the binary says it.
  uint32_t cuda_version = 0;

  // The tool's own. 0 is success.
  int status = 0;
  std::string log;
  // By name. None is empty.
  std::map<std::string, std::string, std::less<>> outputs;
  // Pairs of a name expression and its symbol.
  std::vector<std::pair<std::string, std::string>> lowered_names;
  Manifest manifest;
  double seconds = 0;
  bool used_pch = false;
  // Who stored a caller-made entry.
  std::string writer;
  // The manifest names each folder whose path the outputs depend on. Release 1.1 did not track
  // that.
  bool folders_tracked = false;
  // When the cache took it, in microseconds since 1970. It is 0 for what 1.0 and 1.1 stored.
  int64_t made_at = 0;
  // The name under which the history of compiles has it. Empty means `name`.
  std::string history_name;

  Reuse reuse = Reuse::kStore;
  std::string why_not_stored;

  bool failed() const { return status != 0; }
  const std::string& name_in_history() const { return history_name.empty() ? name : history_name; }

  void add_output(const std::string& output_name, std::string bytes) {
    if (!bytes.empty()) outputs[output_name] = std::move(bytes);
  }
  // Empty if there is none.
  std::string_view output(std::string_view output_name) const {
    const auto found = outputs.find(output_name);
    return found == outputs.end() ? std::string_view() : found->second;
  }
};

}  // namespace kiln
