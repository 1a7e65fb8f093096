// Writes the output folder of `kiln warm -o`: each binary that fits a GPU, and an index of those
// binaries.
#pragma once

#include "client/console/reports.pb.h"
#include "client/warm/manifest.h"

namespace kiln::cli {

using SavedBinaries = std::vector<reports::Index::Binary>;

// Writes the binaries that fit a GPU to `folder`, and clears all binaries from the response.
// Returns an index entry for each binary that it wrote. Throws std::system_error if a file cannot
// be written.
SavedBinaries save_binaries(const fs::path& folder, const WarmItem& item,
                            v1::CompileResponse& response);

// Writes index.json, and returns the number of binaries that it lists. Throws std::system_error.
int write_index(const fs::path& folder, const std::vector<SavedBinaries>& by_item);

}  // namespace kiln::cli
