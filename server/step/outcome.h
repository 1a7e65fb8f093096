// The result of one run of any tool. The cache stores an Outcome without interpreting it.
#pragma once

#include <map>

#include "server/step/manifest.h"

namespace kiln {

// The names of the outputs that can be an artifact's binary. A tool may have other outputs too.
constexpr const char* kCubinOutput = "cubin";
constexpr const char* kPtxOutput = "ptx";
constexpr const char* kLtoIrOutput = "lto-ir";
constexpr const char* kFatbinOutput = "fatbin";

struct Outcome {
  enum class Reuse {
    kStore,
    // The outcome may answer the callers who are waiting for it now. It is not stored, since the
    // same inputs might not give it again.
    kShare,
    // The outcome is neither stored nor shared. An input changed during the run, so the manifest
    // does not describe what was compiled.
    kPrivate,
  };

  // The name and the target are shown in listings of the cache.
  std::string name;
  std::string target;
  // The name of the tool that ran. It is empty in entries that releases 1.0 and 1.1 stored.
  std::string tool;
  // The CUDA version in the driver API's form, such as 13000. If it is 0, the binary itself gives
  // the version.
  uint32_t cuda_version = 0;

  // The tool's own status code, where 0 means success.
  int status = 0;
  std::string log;
  // The outputs by name. An empty output is left out.
  std::map<std::string, std::string, std::less<>> outputs;
  // Pairs of a name expression and its symbol.
  std::vector<std::pair<std::string, std::string>> lowered_names;
  Manifest manifest;
  double seconds = 0;
  bool used_pch = false;
  // Who stored a caller-made entry.
  std::string writer;
  // True if the manifest names each folder whose path the outputs depend on. Release 1.1 did not
  // track those folders.
  bool folders_tracked = false;
  // When the cache stored the outcome, in microseconds since 1970. It is 0 in entries that releases
  // 1.0 and 1.1 stored.
  int64_t made_at = 0;
  // The name under which the history lists this compile. If it is empty, `name` is used.
  std::string history_name;

  Reuse reuse = Reuse::kStore;
  std::string why_not_stored;

  bool failed() const { return status != 0; }
  const std::string& name_in_history() const { return history_name.empty() ? name : history_name; }

  void add_output(const std::string& output_name, std::string bytes) {
    if (!bytes.empty()) outputs[output_name] = std::move(bytes);
  }
  // Returns an empty string if there is no such output.
  std::string_view output(std::string_view output_name) const {
    const auto found = outputs.find(output_name);
    return found == outputs.end() ? std::string_view() : found->second;
  }
};

}  // namespace kiln
