// Compares a build with its baseline: which gaps are new, and what work a GPU has lost.
#pragma once

#include "client/check/accept.h"
#include "client/check/gaps.h"
#include "client/check/library.h"

namespace kiln::checking {

// Marks the gaps that the baseline has too as known. Gives a gap to each kernel that worked there
// and is now empty, and adds those that are lost. Adds all that changed to `changes`. Call it after
// the accepted gaps are marked. `roots` are the paths that were checked.
void compare_with_baseline(const v1::Baseline& baseline, const Repeated<std::string>& roots,
                           const CheckOptions& options, AcceptedGaps& accepted,
                           v1::CheckResponse& response, FamilyGaps& changes);

}  // namespace kiln::checking
