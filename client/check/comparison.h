// Compares a build with its baseline, to find which gaps are new and which kernels no longer work
// on a GPU.
#pragma once

#include "client/check/accept.h"
#include "client/check/gaps.h"
#include "client/check/library.h"

namespace kiln::checking {

// Updates `response` in three ways. It marks a gap as known if the baseline has the same gap. It
// gives a gap to each kernel that worked in the baseline and now does nothing. It adds an entry for
// each kernel that worked in the baseline and is now lost. All changes are also added to `changes`.
// Call it after the accepted gaps have been marked. `roots` are the paths that were checked.
void compare_with_baseline(const v1::Baseline& baseline, const Repeated<std::string>& roots,
                           const CheckOptions& options, AcceptedGaps& accepted,
                           v1::CheckResponse& response, FamilyGaps& changes);

}  // namespace kiln::checking
