// The cache of precompiled headers (PCHs). It notices include prefixes that are expensive or that
// recur, precompiles them in the background, and keeps each PCH, within a limit on total size, for
// as long as it saves time. Thread-safe.
#pragma once

#include <deque>
#include <list>
#include <thread>

#include "server/tools/nvrtc/pch/build.h"
#include "server/tools/nvrtc/plan.h"

namespace kiln {

class PchCache : private Waiters {
  // Statistics of the compiles that share one prefix and one pch_context(). Guarded by `mutex_`.
  struct PrefixStats;

 public:
  // The state of one compile, which begin() returns and the later calls take.
  struct Attempt {
    NvrtcWorkers* workers = nullptr;
    std::string caller;
    Macros macros;
    // The source's prefixes, shortest first. `stats[i]` belongs to `prefixes[i]`.
    std::vector<IncludePrefix> prefixes;
    std::vector<std::shared_ptr<PrefixStats>> stats;
    // The PCH to try, if any, and the position of its prefix.
    std::shared_ptr<const Pch> pch;
    size_t chosen = 0;
    // Why there is no PCH to try, or no PCH of a longer prefix.
    std::string no_pch_reason;
  };

  PchCache(uint64_t capacity, fs::path folder, ContentStore& contents,
           const WorkerContext& context);
  ~PchCache() override;

  // Returns why no compile of this plan can use a PCH, or "" if nothing rules that out.
  static std::string rules_out(const Plan& plan);

  // Chooses a PCH for a compile that is about to run, and may queue a build. Waits for a running
  // build only if that should be faster than compiling without the PCH.
  Attempt begin(const Plan& plan, NvrtcWorkers& workers, FileView& files, const Waiters& waiters);
  // Call this when a running compile has read many headers. If a core is free, this builds a PCH in
  // parallel, from the files that the compile adds to `reads`.
  void build_beside(const Attempt& attempt, const Plan& plan, std::shared_ptr<LiveReads> reads);
  // Records a compile that used the attempt's PCH, and drops a PCH that saves no time.
  // `result_valid` says whether the compile's result could be kept.
  void report_use(const Attempt& attempt, bool result_valid, double seconds);
  // Records the files and the duration of a compile that succeeded, and may queue a build.
  void finish(const Attempt& attempt, const Plan& plan, const Manifest& manifest, double seconds,
              bool used_pch);

  uint64_t bytes();

 private:
  struct Kept {
    std::shared_ptr<PrefixStats> stats;
    std::shared_ptr<const Pch> pch;
  };
  struct Pending {
    std::shared_ptr<PrefixStats> stats;
    PchOrder order;
    // The sets of macros to try moving, in order.
    std::vector<MacroNames> moves;
  };

  bool interactive() const override { return false; }
  bool abandoned() const override { return stopping_; }

  void count_seen(Attempt& attempt, const Plan& plan);
  void wait_for_build(const Attempt& attempt, const Waiters& waiters);
  void choose(Attempt& attempt, FileView& files);
  std::string why_none(const Attempt& attempt) const KILN_REQUIRES(mutex_);
  PrefixStats* worth_building(const Attempt& attempt, size_t& position) const KILN_REQUIRES(mutex_);
  void order_build(const Attempt& attempt, const Plan& plan) KILN_REQUIRES(mutex_);
  void enqueue(Pending pending) KILN_REQUIRES(mutex_);
  void keep(const std::shared_ptr<PrefixStats>& stats, std::shared_ptr<const Pch> pch)
      KILN_REQUIRES(mutex_);
  void build(const Pending& pending);
  void build_until_stopped(bool beside);

  const uint64_t capacity_;
  const PchBuildContext build_context_;
  Counters& counters_;
  BusyWorkers& busy_;
  std::atomic<bool> stopping_ = false;
  Mutex mutex_;
  CondVar wake_;
  CondVar built_;
  Lru<std::shared_ptr<PrefixStats>> stats_ KILN_GUARDED_BY(mutex_);
  // Most recently used first.
  std::list<Kept> kept_ KILN_GUARDED_BY(mutex_);
  // Queue 0 holds builds for prefixes that recurred. Queue 1 holds a build that runs beside a
  // compile, which must not delay the others. The front of each queue is being built.
  std::array<std::deque<Pending>, 2> pending_ KILN_GUARDED_BY(mutex_);
  std::jthread builder_;
  std::jthread builder_beside_;
};

}  // namespace kiln
