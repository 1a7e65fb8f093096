// Turns a cache entry into one caller's result: an artifact, and the verdicts of the launch checks
// that the caller asked for.
#pragma once

#include "common/launch/verdicts.h"
#include "server/cache/entry.h"

namespace kiln {

// Returns the entry's artifact. The entry must not be that of a failed compile.
v1::Artifact artifact_of(const Entry& entry, bool omit_binary);

// Turns the result into a refusal if one of nvcc's options was dropped that would have defined a
// macro which the program uses. `entry` is the entry that the result came from.
void refuse_lost_macros(const v1::Program& program, const Entry& entry, v1::TargetResult& result);

// Checks `launches` of the result's artifact on `devices`, and sets the result's verdicts. If the
// result has no device, it gets the device of the artifact's target.
void add_verdicts(const Repeated<v1::Launch>& launches, const Repeated<v1::Device>& devices,
                  v1::TargetResult& result);

// Returns the first error among the result's diagnostics, or null if the compiler gave none.
const v1::Diagnostic* first_error_in(const v1::TargetResult& result);

}  // namespace kiln
