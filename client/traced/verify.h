// Compares a hit with a fresh compile, for `kiln run --verify`.
#pragma once

#include "client/relay/call.h"
#include "client/traced/dependency.h"
#include "client/traced/result.h"

namespace kiln::traced {

// Compares `stored` with `fresh`. `states` are the dependencies in the hit's key. Two correct
// compiles can differ, so a part counts as different only if a second fresh compile agrees with
// `fresh` in that part. `control` runs that second compile, and is called at most once. It must
// vary what the key leaves out, such as the temporary folder.
cli::Comparison compare_results(const Result& stored, const Result& fresh,
                                const std::function<Result()>& control,
                                const Invocation& invocation, const States& states);

}  // namespace kiln::traced
