// Takes a step through the cache, the scheduler and a worker, whichever tool it is for. When
// several callers ask for the same step at once, on this daemon or across the fleet, the step runs
// only once. Thread-safe.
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
  // Describes a caller that runs the step itself. Callers that wait for its lease on other replicas
  // are shown this text.
  std::string holder;
  // Called now and then on the request's own thread, while it waits for another request's run.
  std::function<void()> while_waiting = [] {};
};

class Pipeline {
 public:
  Pipeline(Cache& cache, Scheduler& scheduler, const Limits& limits, Counters& counters)
      : cache_(cache), scheduler_(scheduler), limits_(limits), counters_(counters) {}

  // Returns the step's entry, from the cache or by running the step. The entry is never null.
  // Throws whatever the step throws. A unit of `turns` is held while the step is queued or runs, so
  // that one call cannot fill the queue. A step that has nothing to store throws a Refusal with
  // NOT_CACHED, and so does this function for every caller that waited for that step.
  Found get(Step& step, const Waiters& caller, Semaphore& turns, const RequestInfo& request = {});

 private:
  // Does the work of a flight's leader: asks the shared tier, and on a miss takes a slot and the
  // lease, runs the step and stores the outcome.
  Found lead(Step& step, const Waiters& waiters, Semaphore& turns, const RequestInfo& request);

  Cache& cache_;
  Scheduler& scheduler_;
  const Limits& limits_;
  Counters& counters_;
  Flights flights_;
};

}  // namespace kiln
