// Helpers that build the v1::Error messages that a Refusal (kiln/errors.h) carries.
#pragma once

#include "kiln/errors.h"

namespace kiln {

v1::Error make_error(v1::ErrorCode code, const std::string& message);
v1::Error make_error(v1::ErrorCode code, const std::string& message, uint64_t required,
                     uint64_t limit);
void add_fix(v1::Error& error, const std::string& message);
void add_fix(v1::Error& error, const std::string& message, const std::string& setting,
             uint64_t value);

// Throws a Refusal with LIMIT_EXCEEDED if `amount` is greater than `limit`. The error names `flag`,
// the daemon's flag that sets the limit.
void check_limit(std::string_view what, uint64_t amount, uint64_t limit, const char* flag);

}  // namespace kiln
