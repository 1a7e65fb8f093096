// Shares the machine's cores among the compiles of all of a run's processes, and keeps compiles and
// timings apart, since a timing on a busy machine can choose a slower kernel. Thread-safe.
#pragma once

#include <functional>
#include <set>
#include <stop_token>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/config/resources.h"

namespace kiln::cli {

class Cores {
 public:
  enum class Use {
    // A compile outside a tuner. It counts, but never waits, since its framework has its own bound.
    kCompile,
    // A tuner's own compile. It waits for a core, and for timings to end.
    kTuning,
    // A compile that a worker does for a tuner. It also waits for memory.
    kWorker,
    // A timing waits until nothing compiles or wants to.
    kTiming,
  };

  // Neither kind of work can wait for the other for ever: a timing may itself be waiting for a rank
  // that has yet to compile, and a compiling process may have been stopped.
  struct Timeouts {
    Clock::duration for_timings = std::chrono::seconds(1);
    Clock::duration for_compiles = std::chrono::minutes(1);
  };

  // Lasts as long as the work. The constructor waits until the work may start, or for `stop`.
  class Hold {
   public:
    Hold(Cores& cores, Use use, pid_t process, const std::stop_token& stop);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    Cores& cores_;
    const Use use_;
  };

  Cores() : Cores(available_resources, {}) {}
  Cores(std::function<Resources()> measure, Timeouts timeouts)
      : measure_(std::move(measure)), timeouts_(timeouts) {}

  // Takes "compile", "tuning", "worker" or "timing". Throws std::invalid_argument.
  static Use use_named(std::string_view name);

  // How many workers may compile at once. It is at least 1.
  uint32_t workers();
  // Whether a compile of this process is waiting for its turn.
  bool is_waiting(pid_t process);

 private:
  uint32_t limit_for(Use use) KILN_REQUIRES(mutex_);
  void begin_compile(Use use, pid_t process, const std::stop_token& stop);
  void begin_timing(const std::stop_token& stop);

  const std::function<Resources()> measure_;
  const Timeouts timeouts_;
  Mutex mutex_;
  CondVar changed_;
  std::optional<Resources> resources_ KILN_GUARDED_BY(mutex_);
  uint32_t compiles_ KILN_GUARDED_BY(mutex_) = 0;
  uint32_t timings_ KILN_GUARDED_BY(mutex_) = 0;
  Clock::time_point last_timing_began_ KILN_GUARDED_BY(mutex_);
  std::multiset<pid_t> waiting_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::cli
