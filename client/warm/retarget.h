// A recording's work, for GPUs other than the one on which it was made.
#pragma once

#include "client/warm/recorded_items.h"

namespace kiln::cli {

// What cannot be made for another GPU, since a recording has only its binaries.
struct LeftBehind {
  size_t links = 0;
  size_t entries = 0;
};

// Leaves it with each compile for each GPU, and nothing else. Throws a UsageError or a Refusal.
void retarget(Recording& recording, const std::vector<std::string>& gpus, LeftBehind& left_behind);

// The daemon takes a header that was not recorded for one that cannot be read.
void explain_unrecorded_header(const WarmItem& item, v1::CompileResponse& response);
bool is_not_carried_over(const v1::TargetResult& result);

}  // namespace kiln::cli
