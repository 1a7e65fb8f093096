// The caller-made entries of a recording.
#pragma once

#include "client/recording/recording.h"
#include "kiln/client.h"

namespace kiln::cli {

// Replaces what the key has. Throws std::runtime_error.
void record_entry(const fs::path& folder, const v1::EntryKey& key, const v1::CallerEntry& entry);

// Returns how many the daemon took, having said why if it takes none. Throws a UsageError for a
// file that is damaged, or a ServiceError.
size_t store_recorded_entries(const std::vector<fs::path>& paths, Client& client,
                              const CallOptions& call);

}  // namespace kiln::cli
