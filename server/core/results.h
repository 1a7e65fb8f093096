// From a cache entry to what one caller is told: an artifact, and verdicts on its own launches.
#pragma once

#include "common/launch/verdicts.h"
#include "server/cache/entry.h"

namespace kiln {

// The entry must not be a failure.
v1::Artifact artifact_of(const Entry& entry, bool omit_binary);

// Turns the result into a refusal if one of nvcc's options was dropped that would have defined a
// macro which the program uses. `entry` is the result's.
void refuse_lost_macros(const v1::Program& program, const Entry& entry, v1::TargetResult& result);

// Judges the result's artifact. A result with no device gets that of the artifact's target.
void add_verdicts(const Repeated<v1::Launch>& launches, const Repeated<v1::Device>& devices,
                  v1::TargetResult& result);

// Null if the compiler gave none.
const v1::Diagnostic* first_error_in(const v1::TargetResult& result);

}  // namespace kiln
