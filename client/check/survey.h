// Walks a build's files, and checks each kernel in them. Accepted patterns and baselines are
// applied later, by the caller.
#pragma once

#include "client/check/library.h"

namespace kiln::checking {

// Returns a response that has at least one library, and whose counts are not yet set. The
// response's `error` is set if nothing could be checked. Throws std::system_error if one of `paths`
// cannot be read.
v1::CheckResponse survey(const Repeated<std::string>& paths, const CheckOptions& options);

// Returns the architectures that the files' images run on. If the files have portable PTX, the
// result includes future_architecture(). Damaged files are skipped.
std::set<uint32_t> architectures_in(const Repeated<std::string>& paths);

}  // namespace kiln::checking
