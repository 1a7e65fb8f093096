// Walks a build's files, and checks each kernel in them. It does not judge whether gaps may pass.
#pragma once

#include "client/check/library.h"

namespace kiln::checking {

// Returns a response with at least one library, and with no counts. Its `error` is set if nothing
// could be checked. Throws std::system_error if one of `paths` cannot be read.
v1::CheckResponse survey(const Repeated<std::string>& paths, const CheckOptions& options);

// Returns the architectures that the files' images run on. If they have PTX, these include one that
// stands for the GPUs that are yet to come. It passes over damaged files.
std::set<uint32_t> architectures_in(const Repeated<std::string>& paths);

}  // namespace kiln::checking
