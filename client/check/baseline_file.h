// Reads and writes the file of --write-baseline. Baseline in check.proto describes its fields.
#pragma once

#include <optional>

#include "common/base/files.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Returns nothing if `path` is a folder or a binary, and so an older build. Throws a ServiceError
// for any other file that is no sound baseline, and std::system_error if it cannot be read.
std::optional<v1::Baseline> read_baseline(const fs::path& path);

// Throws a ServiceError if `path` has no folder, or is a file that a baseline must not replace.
void check_baseline_path(const fs::path& path);

// Throws std::system_error.
void write_baseline(const fs::path& path, const v1::Baseline& baseline);

}  // namespace kiln::checking
