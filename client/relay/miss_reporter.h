// Tells the daemon of a run's misses and fall-backs, for its metrics. Only the tool's name and the
// reason's code are sent. Thread-safe.
#pragma once

#include <map>

#include "client/relay/event_log.h"
#include "common/base/mutex.h"

namespace kiln::cli {

class MissReporter {
 public:
  // It throws if the daemon has not taken the report.
  using Send = std::function<void(const v1::ReportMissesRequest&)>;

  explicit MissReporter(Send send) : send_(std::move(send)) {}

  // Counts the event, and sends all that has not been sent, unless another thread is sending. It
  // waits for the daemon, so call it only once the program has its answer. It never throws.
  void report(const Event& event);

 private:
  // The tool, the reason, and whether the compile fell back.
  using Kind = std::tuple<std::string, v1::Miss::Reason, bool>;
  using Tally = std::map<Kind, uint32_t>;

  // Returns false if the daemon has certainly not counted them, and may do so later.
  bool try_send(const Tally& tally) const;

  const Send send_;
  Mutex mutex_;
  Tally unsent_ KILN_GUARDED_BY(mutex_);
  bool is_sending_ KILN_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln::cli
