// Reads the logs of the compiles that build or use a precompiled header (PCH), and reconstructs
// from them the log that a compile without the PCH would give. The functions are pure.
#pragma once

#include "common/nvrtc/call.h"
#include "server/tools/nvrtc/pch/prefixes.h"

namespace kiln {

// The text of the error that ends a compile of a prefix alone.
constexpr const char* kEndOfPrefix = "__kiln_end_of_prefix";
constexpr const char* kPrefixHeader = "__kiln_prefix.h";

// The parsed log of a compile of a prefix alone.
struct PrefixLog {
  explicit PrefixLog(const NvrtcOutput& output);

  // Why the prefix does not compile, or "".
  std::string error;
  // The part of the log that NVRTC wrote while it read the prefix.
  std::string during;
  // The warnings from the end of the compile. A compile with the PCH gives these itself.
  std::vector<std::string> after;
};

// The warnings that a compile with a PCH omits from its log. `text` belongs right after `preamble`,
// with which that log should start.
struct Replay {
  std::string preamble;
  std::string text;

  // Inserts `text` after the preamble. Returns false if `log` does not start with the preamble.
  bool insert_into(std::string& log) const;
};

// Returns why `call` without a PCH might have given another output or log than `output`, or "" if
// it would have given the same.
std::string_view why_not_as_plain(const NvrtcOutput& output, const NvrtcCall& call,
                                  const IncludePrefix& prefix);

}  // namespace kiln
