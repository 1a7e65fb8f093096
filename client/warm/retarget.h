// Rewrites a recording's compiles so that they target other GPUs.
#pragma once

#include "client/warm/recorded_items.h"

namespace kiln::cli {

// Counts the links and entries that cannot be repeated for another GPU, since the recording has
// only their binaries.
struct NotCarriedOver {
  size_t links = 0;
  size_t entries = 0;
};

// Replaces each recorded compile by a compile for each GPU, and each caller-made entry by its
// recipe. Removes the links, and the entries with no usable recipe, and counts them in `dropped`.
// Throws a UsageError for a damaged file, or a Refusal for an unknown GPU.
void retarget(Recording& recording, const std::vector<std::string>& gpus, NotCarriedOver& dropped);

// Returns whether a retargeted compile stopped at a header that the recording does not mention.
bool needs_unrecorded_header(const WarmItem& item, const v1::TargetResult& result);

// Rewords the error of each result for which needs_unrecorded_header is true. The daemon reports
// such a header as an unreadable file.
void explain_unrecorded_header(const WarmItem& item, v1::CompileResponse& response);

}  // namespace kiln::cli
