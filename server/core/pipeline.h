// The way of every step, whichever its tool. Of all who ask for one at once, here or across the
// fleet, one runs it. Thread-safe.
#pragma once

#include "common/base/parallel.h"
#include "server/cache/cache.h"
#include "server/cache/flights.h"
#include "server/run/scheduler.h"
#include "server/step/step.h"
#include "server/support/limits.h"

namespace kiln {

// What the pipeline knows of a request besides its step.
struct RequestInfo {
  // Stored as the entry's writer, if this request runs the step.
  std::string writer;
  // How a caller that runs the step itself is described to those who wait on other replicas.
  std::string holder;
  // Called now and then on the request's own thread, while it waits for another request's run.
  std::function<void()> while_waiting = [] {};
};

class Pipeline {
 public:
  Pipeline(Cache& cache, Scheduler& scheduler, const Limits& limits, Counters& counters)
      : cache_(cache), scheduler_(scheduler), limits_(limits), counters_(counters) {}

  // Always has an entry, or throws what the step throws. A unit of `turns` is held while the step
  // is queued or runs, so that one call cannot fill the queue. A step that has nothing to store
  // throws a Refusal with NOT_CACHED, and so does this call for all who waited for that step.
  Found get(Step& step, const Waiters& caller, Semaphore& turns, const RequestInfo& request = {});

 private:
  Found lead(Step& step, const Waiters& waiters, Semaphore& turns, const RequestInfo& request);

  Cache& cache_;
  Scheduler& scheduler_;
  const Limits& limits_;
  Counters& counters_;
  Flights flights_;
};

}  // namespace kiln
