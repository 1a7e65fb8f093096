// Converts text files from the encodings in which editors save them to plain UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.h"
#include "common/base/units.h"

namespace kiln {

// Drops a byte-order mark, converts UTF-16 and UTF-32 to UTF-8, and replaces each lone CR by a line
// feed. Returns nullopt if there is nothing to repair. Text that cannot be decoded is left alone.
std::optional<std::string> repair_text(std::string_view text);

// Reads a whole file and applies repair_text(). Throws std::system_error if the file cannot be read
// or is larger than `max_bytes`.
std::string read_text_file(const fs::path& path, uint64_t max_bytes = 64 * kMiB);

// Throws a Refusal with INVALID_SOURCE if `text` has a NUL or a 0xFF byte, because NVRTC silently
// truncates in-memory text at either byte.
void check_whole_text(std::string_view text, const std::string& file);

}  // namespace kiln
