// Finds the entry that an admin means by a whole id or a short one.
//
// A short id is the start of an id, or the starts of its two halves with a dash between them; see
// common/config/short_id.h.
#pragma once

#include "server/cache/cache.h"

namespace kiln {

// Returns the bytes of an id of 64 hex digits, or nothing for any other text.
std::optional<std::string> parse_whole_id(std::string_view text);

// Returns the bytes of the id, or nothing if no entry matches. The daemon's own file is searched
// first, then its read-only caches, and then the shared tier; the first of them to have a match
// decides. Throws a ServiceError if `text` is malformed or ambiguous, or if the shared tier has to
// be searched and cannot be.
std::optional<std::string> resolve_id(Cache& cache, std::string_view text);

}  // namespace kiln
