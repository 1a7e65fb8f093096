// Computes the keys and ids under which the cache stores the history of compiles. history.h says
// what the history holds.
#pragma once

#include "server/cache/entry.h"

namespace kiln {

// Returns the key of all the history entries of one tool and name, which are therefore one group.
std::string history_key(std::string_view tool, std::string_view name, bool caller_made);

// Returns the manifest of the history entry that describes `entry`. An entry that is made again has
// a new time, and so it gets a new history entry.
Manifest history_manifest(const Entry& entry);

// Returns the id of the history entry that describes `entry`, whether or not the cache has that
// history entry. The id is empty if `entry` can have no history: if it is itself a history entry,
// or if release 1.0 or 1.1 made it.
const std::string& history_id_of(const Entry& entry);

}  // namespace kiln
