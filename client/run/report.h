// What `kiln run` does once its program has ended.
#pragma once

#include "client/relay/event_log.h"
#include "client/relay/flags.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// Prints and writes all that the flags ask for. Returns the status for a program that succeeded.
int report_run(const Common& common, const RunFlags& flags, const std::vector<Tool>& tools,
               const EventLog& events);

}  // namespace kiln::cli
