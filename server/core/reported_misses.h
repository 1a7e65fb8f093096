// Counts the misses and fall-backs that callers report.
#pragma once

#include "server/tools/registry.h"

namespace kiln {

// Throws a ServiceError for a report that is malformed, and then counts none of it.
void count_reported_misses(const v1::ReportMissesRequest& report, Tools& tools, bool writer);

}  // namespace kiln
