// An export names the kind of CPU on which it was made, so that a daemon on another kind can say
// why the export's entries do not hit.
#pragma once

#include "common/base/files.h"

namespace kiln {

// Records this machine's kind of CPU in the export. Throws sql::Error on failure.
void write_export_cpu(const fs::path& export_file);

// Logs a warning if the export was made on another kind of CPU. Logs nothing for a file that names
// no CPU or cannot be read.
void warn_if_from_another_cpu(const fs::path& export_file, std::string_view shown_as);

}  // namespace kiln
