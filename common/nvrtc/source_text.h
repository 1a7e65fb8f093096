// Text files as editors save them, made into plain UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.h"
#include "common/base/units.h"

namespace kiln {

// Drops a byte-order mark, converts UTF-16 and UTF-32 to UTF-8, and makes lone CRs line ends.
// Returns nothing if there is nothing to repair. Text that cannot be decoded is left alone.
std::optional<std::string> repair_text(std::string_view text);

// A whole file, repaired. Throws std::system_error, also if the file has more than `max_bytes`.
std::string read_text_file(const fs::path& path, uint64_t max_bytes = 64 * kMiB);

// NVRTC silently ends in-memory text at a NUL or a 0xFF byte. Throws INVALID_SOURCE for either.
void check_whole_text(std::string_view text, const std::string& file);

}  // namespace kiln
