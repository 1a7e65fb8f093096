// Finds changes that would make a failed compile succeed, and checks them with trial compiles.
#pragma once

#include "server/core/trials.h"

namespace kiln {

// Tries changes such as another #include, option or target, and adds those that help to the
// result's error as fixes.
void try_compile_fixes(const v1::Program& program, v1::TargetResult& result, Trials& trials);

// Runs no trial. If a target failed in a way that suggests a missing feature, and other targets of
// the same request compiled, adds those targets to its error.
void compare_failures(const v1::Program& program, Repeated<v1::TargetResult>& results);

}  // namespace kiln
