// The closing reports of `kiln run`, which it makes once the program has ended.
#pragma once

#include "client/relay/event_log.h"
#include "client/relay/flags.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// Prints and writes the reports that the flags ask for. Returns the exit status that `kiln run`
// should have if the program succeeded.
int report_run(const Common& common, const RunFlags& flags, const std::vector<Tool>& tools,
               const EventLog& events);

}  // namespace kiln::cli
