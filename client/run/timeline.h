// Writes the timeline of `kiln run --trace`: a run's events in the Trace Event Format, which
// Perfetto opens.
#pragma once

#include "client/relay/event_log.h"

namespace kiln::cli {

// Throws std::system_error if the file cannot be written.
void write_timeline(const EventLog& events, const fs::path& file);

}  // namespace kiln::cli
