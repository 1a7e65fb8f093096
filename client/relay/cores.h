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
    // A compile outside a tuner. It occupies a core but never waits, since its framework limits its
    // own parallelism.
    kCompile,
    // A compile in the tuner's own process. It waits for a free core, and for timings to end.
    kTuning,
    // A compile in a tuner's worker. It waits as kTuning does, and also for free memory.
    kWorker,
    // A tuner's timing of a kernel. It waits until no compile is running or waiting.
    kTiming,
  };

  // How long a compile waits for timings, and a timing for compiles. Neither may wait for ever: a
  // timing may itself be waiting for a rank that has yet to compile, and a compiling process may
  // have been stopped.
  struct Timeouts {
    Clock::duration for_timings = std::chrono::seconds(1);
    Clock::duration for_compiles = std::chrono::minutes(1);
  };

  // Reserves the cores for one compile or timing, until it is destroyed. The constructor blocks
  // until the work may start, or until `stop` is requested.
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

  // Parses "compile", "tuning", "worker" or "timing". Throws std::invalid_argument for any other
  // name.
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
