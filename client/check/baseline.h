// Records the gaps of a build, and tells which gaps of another build are new.
#pragma once

#include "client/check/gaps.h"
#include "client/check/library.h"

namespace kiln::checking {

// Returns every gap of the checked build, accepted or not. Equal builds give equal baselines.
v1::Baseline baseline_of(const v1::CheckResponse& checked, const CheckOptions& options);

// Throws a ServiceError unless the baseline was made for each GPU of `options`, and with the same
// driver and launches. `path` names the baseline in the error.
void require_same_check(const v1::Baseline& baseline, const std::string& path,
                        const CheckOptions& options);

// Marks the gaps that the baseline has too as known, and adds to `changes` those of its gaps that
// were fixed, removed or renamed. Call it after the accepted gaps are marked.
void apply_baseline(const v1::Baseline& baseline, const CheckOptions& options,
                    v1::CheckResponse& response, FamilyGaps& changes);

}  // namespace kiln::checking
