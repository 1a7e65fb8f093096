#include "client/relay/miss_reporter.h"

#include "kiln/errors.h"

namespace kiln::cli {

void MissReporter::report(const Event& event) {
  MutexLock lock(mutex_);
  if (event.outcome() != Event::HIT)
    ++unsent_[{event.tool(), event.miss().reason(), event.outcome() == Event::FELL_BACK}];
  if (std::exchange(is_sending_, true)) return;
  while (!unsent_.empty()) {
    const Tally tally = std::exchange(unsent_, {});
    lock.unlock();
    const bool is_done = try_send(tally);
    lock.lock();
    if (is_done) continue;
    // The counts are sent again with the next event, so the fall-backs during an outage are counted
    // once it is over.
    for (const auto& [kind, compiles] : tally) unsent_[kind] += compiles;
    break;
  }
  is_sending_ = false;
}

bool MissReporter::try_send(const Tally& tally) const try {
  v1::ReportMissesRequest request;
  for (const auto& [kind, compiles] : tally) {
    const auto& [tool, reason, fell_back] = kind;
    v1::ReportMissesRequest::Count& count = *request.add_counts();
    count.set_tool(tool);
    count.set_reason(reason);
    count.set_fell_back(fell_back);
    count.set_compiles(compiles);
  }
  send_(request);
  return true;
} catch (const ServiceError& problem) {
  // A report that timed out may have been counted, and any other refusal would come again.
  return problem.code() != StatusCode::kUnavailable &&
         problem.code() != StatusCode::kResourceExhausted;
} catch (const std::exception&) {
  return false;
}

}  // namespace kiln::cli
