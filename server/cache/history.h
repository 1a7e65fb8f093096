// The history of compiles, from which a miss is explained.
//
// For each compile the cache keeps a small history entry with the names and digests of its inputs.
// It is an ordinary entry, so it reaches shared tiers and exports as any other does. Its key has a
// mark (see key.h), by which listings and counts leave it out.
#pragma once

#include "server/cache/cache.h"
#include "server/step/description.h"

namespace kiln {

struct PastCompile {
  // The entry that the compile made, which may be gone, and that entry's `made_at`.
  std::string entry_id;
  int64_t made_at = 0;
  // Who asked for the compile.
  std::string writer;
  // The compile's inputs, in the form that `compact_fields` returns.
  Fields fields;
  // `made_at`, or the entry's last hit if this daemon still has that in memory.
  int64_t used_at = 0;
};

// Returns one field for each kind and name, with a short digest, in the order of first mention.
Fields compact_fields(const Fields& fields);

// Adds the compile that made `entry` to the history of `name`. `fields` must be compact.
void add_to_history(Cache& cache, const Entry& entry, const std::string& name, const Fields& fields,
                    const std::string& writer);

// Returns the fields of the compile that made `entry`. They are empty if its history entry is gone.
Fields fields_of_entry(Cache& cache, const Entry& entry);

// Visits the past compiles under `key`, which comes from `history_key`, in no particular order.
// Returns false if the shared tier may have more compiles, which it did not deliver in time.
bool visit_history(Cache& cache, const std::string& key,
                   const std::function<void(const PastCompile&)>& visit);

}  // namespace kiln
