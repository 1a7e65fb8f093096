// Adds up the events of a run.
#pragma once

#include "client/console/reports.pb.h"
#include "client/relay/event_log.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// Returns the run's report, which has counts for each of `tools`, even if they are zero.
reports::Run count_events(const EventLog& events, const std::vector<Tool>& tools,
                          bool is_verifying);

// Returns the reason as JSON spells it, such as "file_changed".
std::string reason_code(v1::Miss::Reason reason);

}  // namespace kiln::cli
