// Distinguishes a kernel whose body an #if on __CUDA_ARCH__ has left out from a kernel that is
// meant to be empty. To do so, it looks for a target for which the kernel has real code.
#pragma once

#include "server/core/trials.h"

namespace kiln {

// One target of each GPU generation. The targets that guards most often require come first.
constexpr Target kGuardedTargets[] = {{100, 'a'}, {90, 'a'}, {120, 'a'}, {89}, {80}, {75}};

// Compares each result's empty kernels with the same request's results for its other targets.
void compare_across_targets(Repeated<v1::TargetResult>& results);

// Compiles `program` for other targets as trials, and compares the empty kernels of `artifact` with
// the results. `artifact` must have been compiled from `program`.
void try_idle_kernels(const v1::Program& program, v1::Artifact& artifact, Trials& trials);

}  // namespace kiln
