// Adds up the events of a run.
#pragma once

#include "client/console/reports.pb.h"
#include "client/relay/event_log.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// The report has counts for each of `tools`, even where they are zero.
reports::Run count_events(const EventLog& events, const std::vector<Tool>& tools,
                          bool is_verifying);

// As JSON spells the reason, such as "file_changed".
std::string reason_code(v1::Miss::Reason reason);

}  // namespace kiln::cli
