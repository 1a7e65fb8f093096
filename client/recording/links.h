// The links in a recording.
#pragma once

#include "client/recording/recording.h"

namespace kiln::cli {

// Throws std::runtime_error.
void record_link(const fs::path& folder, v1::LinkRequest request, bool partial,
                 const fs::path& library);

// Adds the link that the file at `path` holds. Throws std::runtime_error.
void read_recorded_link(const fs::path& folder, const fs::path& path, Recording& recording);

}  // namespace kiln::cli
