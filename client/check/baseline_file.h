// Reads and writes the file of --write-baseline. Baseline in check.proto describes its fields.
#pragma once

#include <optional>

#include "common/base/files.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Reads a baseline file. Returns nullopt if `path` is a folder, a zip file or a binary, which means
// that it is an older build. Throws a ServiceError if any other file is not a valid baseline, and
// std::system_error if the file cannot be read.
std::optional<v1::Baseline> read_baseline(const fs::path& path);

// Checks that a baseline may be written to `path`. Throws a ServiceError if the parent folder does
// not exist, or if `path` is a folder, a zip file or a binary.
void check_baseline_path(const fs::path& path);

// Throws std::system_error if the file cannot be written.
void write_baseline(const fs::path& path, const v1::Baseline& baseline);

}  // namespace kiln::checking
