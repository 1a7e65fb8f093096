// `kiln run --verify`: holds a hit against a fresh compile.
#pragma once

#include "client/relay/call.h"
#include "client/traced/dependency.h"
#include "client/traced/result.h"

namespace kiln::traced {

// `states` are the dependencies in the hit's key. Two honest compiles can differ, so a part counts
// as different only if a control compile agrees with the fresh result in that part. `control` is
// called at most once. It must vary what the key leaves out, such as the temporary folder.
cli::Comparison compare_results(const Result& stored, const Result& fresh,
                                const std::function<Result()>& control,
                                const Invocation& invocation, const States& states);

}  // namespace kiln::traced
