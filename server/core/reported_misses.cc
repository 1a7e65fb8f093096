#include "server/core/reported_misses.h"

namespace kiln {
namespace {

constexpr int kMaxCountsInReport = 1024;

ToolCounters& counters_for_report(Tools& tools, const std::string& name, bool writer) {
  for (Tool* tool : tools.own()) {
    if (tool->name() == name) return tool->counters();
  }
  return tools.callers.counters_of(
      name, writer ? CallerTools::kMaxCounted : CallerTools::kMaxCountedForReaders);
}

}  // namespace

void count_reported_misses(const v1::ReportMissesRequest& report, Tools& tools, bool writer) {
  if (report.counts_size() > kMaxCountsInReport)
    throw ServiceError(StatusCode::kInvalidArgument, "a report has at most 1,024 counts");
  for (const v1::ReportMissesRequest::Count& count : report.counts()) {
    // This throws for a name that is not well formed.
    if (!tools.has_own(count.tool())) tools.caller_tool(count.tool());
  }
  for (const v1::ReportMissesRequest::Count& count : report.counts()) {
    ToolCounters& counters = counters_for_report(tools, count.tool(), writer);
    // A later client may know more reasons.
    const v1::Miss::Reason reason =
        v1::Miss::Reason_IsValid(count.reason()) ? count.reason() : v1::Miss::UNKNOWN;
    (count.fell_back() ? counters.fall_backs : counters.misses).at(reason) += count.compiles();
  }
}

}  // namespace kiln
