// Tells the daemon of a run's misses and fall-backs, for its metrics. Only the tool's name and the
// reason's code are sent. Thread-safe.
#pragma once

#include <map>

#include "client/relay/event_log.h"
#include "common/base/mutex.h"

namespace kiln::cli {

class MissReporter {
 public:
  // Sends a report to the daemon. It must throw if the daemon has not accepted the report.
  using Send = std::function<void(const v1::ReportMissesRequest&)>;

  explicit MissReporter(Send send) : send_(std::move(send)) {}

  // Counts the event, and sends all unsent counts unless another thread is sending. This waits for
  // the daemon, so call it only after replying to the program. It never throws.
  void report(const Event& event);

 private:
  // The tool, the reason, and whether the compile fell back.
  using Kind = std::tuple<std::string, v1::Miss::Reason, bool>;
  using Tally = std::map<Kind, uint32_t>;

  // Returns false if the tally should be sent again, since the daemon has certainly not counted it
  // and may accept it later.
  bool try_send(const Tally& tally) const;

  const Send send_;
  Mutex mutex_;
  Tally unsent_ KILN_GUARDED_BY(mutex_);
  bool is_sending_ KILN_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln::cli
