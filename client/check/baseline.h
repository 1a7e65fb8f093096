// Builds a baseline, which records the state of each kernel of a build on each GPU.
#pragma once

#include "client/check/library.h"

namespace kiln::checking {

// A kernel's state on a GPU is the kind of its gap, or else one of these constants. The Baseline
// message in check.proto explains them.
inline constexpr const char* kWorks = "works";
inline constexpr const char* kIdle = "idle";
inline constexpr const char* kAbsent = "absent";

std::string state_of_kernel(const v1::CheckedKernel& kernel);
std::string state_of_group(const v1::Baseline::Group& group, std::string_view architecture);

// Returns paths relative to the build: first the path of each library that could be read, and then
// the path of each binary that has no kernels. `roots` are the paths that were checked.
std::vector<std::string> library_paths(const v1::CheckResponse& checked,
                                       const Repeated<std::string>& roots);

// Returns a baseline that records every kernel of the checked build, whether or not its gaps are
// accepted. Equal builds give equal baselines.
v1::Baseline baseline_of(const v1::CheckResponse& checked, const Repeated<std::string>& roots,
                         const CheckOptions& options);

// Throws a ServiceError unless the baseline was made for each GPU of `options`, and with the same
// driver and launches. `path` names the baseline in the error.
void require_same_check(const v1::Baseline& baseline, const std::string& path,
                        const CheckOptions& options);

}  // namespace kiln::checking
