// Turns a recording's work into work for other GPUs.
#pragma once

#include "client/warm/recorded_items.h"

namespace kiln::cli {

// Counts the work that cannot be redone for another GPU, since a recording has only its binaries.
struct NotCarriedOver {
  size_t links = 0;
  size_t entries = 0;
};

// Replaces each recorded compile by a compile for each GPU. Replaces the entries by their
// recipes. Removes the links and the other entries, and adds them to `dropped`. Throws a UsageError
// for a damaged file, or a Refusal for an unknown GPU.
void retarget(Recording& recording, const std::vector<std::string>& gpus, NotCarriedOver& dropped);

// Returns whether a retargeted compile stopped at a header that the recording does not mention.
bool needs_unrecorded_header(const WarmItem& item, const v1::TargetResult& result);

// Rewords the errors of such compiles, which the daemon reports as unreadable files.
void explain_unrecorded_header(const WarmItem& item, v1::CompileResponse& response);

}  // namespace kiln::cli
