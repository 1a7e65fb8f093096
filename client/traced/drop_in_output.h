// How the drop-in writes a file for nvcc.
#pragma once

#include <string>
#include <string_view>

namespace kiln::dropin {

// Leaves links and modes as nvcc's own tools would. The assembler removes an old object and makes
// a new file, and the other tools write into the file that is there. Where the same result can be
// had by renaming, the file appears whole. Returns false if the file could not be written.
bool write_output(const std::string& path, std::string_view bytes, bool is_object);

}  // namespace kiln::dropin
