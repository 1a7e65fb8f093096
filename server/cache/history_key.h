// Where the history of compiles lies in the cache. history.h says what it holds.
#pragma once

#include "server/cache/entry.h"

namespace kiln {

// The key of all the history entries of one tool and name, which are therefore one group.
std::string history_key(std::string_view tool, std::string_view name, bool caller_made);

// The manifest of the history entry that describes `entry`. An entry that is made again has a new
// time, and so it gets a new history entry.
Manifest history_manifest(const Entry& entry);

// The id of the history entry that describes `entry`, whether or not the cache has that history.
// It is empty for what can have none: a history entry, or an entry of release 1.0 or 1.1.
const std::string& history_id_of(const Entry& entry);

}  // namespace kiln
