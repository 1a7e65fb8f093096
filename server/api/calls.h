// The calls in progress: admits them, gives each its line in the log, and counts how they ended.
// Thread-safe.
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
  // By method, then by outcome.
  using Outcomes = std::map<std::pair<std::string_view, std::string>, uint64_t>;

  Calls(uint64_t max_at_once, Counters& counters);

  // Throws a ServiceError while the daemon drains.
  void admit() const;
  // For work that may wait, which gRPC's own threads must not. `done` is the last thing that the
  // thread does; it is called at once if there are too many calls in all, or on this connection.
  void run_on_thread(const std::string& connection, std::function<void()> work,
                     std::function<void(const CallStatus&)> done);
  // `method` must be a literal.
  void record(std::string_view method, Clock::time_point start, const CallStatus& status,
              const CallSummary& summary);

  // Refuses new calls, and waits for the others. Returns false if some are left.
  bool drain(Seconds timeout);
  // Those that have a thread.
  uint64_t running() const { return running_; }
  Seconds idle_time() const;
  Outcomes outcomes();

 private:
  // Throws a ServiceError if there is no room.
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
