// Tracks the RPC calls in progress. It admits them, logs one line for each, and counts how they
// ended. Thread-safe.
#pragma once

#include <map>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "kiln/errors.h"
#include "kiln/v1/messages.pb.h"
#include "server/support/counters.h"

namespace kiln {

// What a call's log line says besides its time.
struct CallSummary {
  void add(const v1::CompileRequest& request, const v1::CompileResponse& response);
  void add(const v1::CompileResponse& response);
  void add(const v1::TargetResult& result);

  bool refused = false;
  std::string detail;
};

struct CallStatus {
  StatusCode code = StatusCode::kOk;
  std::string message;
};

// Runs `work` and turns whatever it throws into a status.
CallStatus status_of(const std::function<void()>& work);

class Calls {
 public:
  // Counts of finished calls, by method and then by outcome.
  using Outcomes = std::map<std::pair<std::string_view, std::string>, uint64_t>;

  Calls(uint64_t max_at_once, Counters& counters);

  // Throws a ServiceError while the daemon drains.
  void admit() const;
  // Runs `work` on a new thread, since gRPC's own threads must not block. That thread calls `done`
  // last. If the daemon or this connection has too many calls in progress, `work` does not run, and
  // `done` is called at once with an error.
  void run_on_thread(const std::string& connection, std::function<void()> work,
                     std::function<void(const CallStatus&)> done);
  // Logs and counts a finished call. `method` must be a string literal.
  void record(std::string_view method, Clock::time_point start, const CallStatus& status,
              const CallSummary& summary);

  // Refuses new calls, and waits for the running calls to finish. Returns false if some are still
  // running after `timeout`.
  bool drain(Seconds timeout);
  // Returns the number of calls that are running on a thread from `run_on_thread`.
  uint64_t running() const { return running_; }
  Seconds idle_time() const;
  Outcomes outcomes();

 private:
  // Throws a ServiceError if the daemon or this connection has too many calls in progress.
  void take_slot(const std::string& connection);
  void free_slot(const std::string& connection);

  const uint64_t max_at_once_;
  Counters& counters_;
  // Keeps request ids apart across restarts and replicas.
  const std::string id_prefix_;
  std::atomic<uint64_t> running_ = 0;
  std::atomic<bool> draining_ = false;
  std::atomic<Clock::time_point> last_call_ = Clock::now();
  Mutex mutex_;
  std::map<std::string, uint64_t> running_by_connection_ KILN_GUARDED_BY(mutex_);
  Outcomes outcomes_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
