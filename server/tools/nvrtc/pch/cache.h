// Notices include prefixes that are heavy or repeat, has them precompiled in the background, and
// keeps the results under a byte cap for as long as they pay. Thread-safe.
#pragma once

#include <deque>
#include <list>
#include <thread>

#include "server/tools/nvrtc/pch/build.h"
#include "server/tools/nvrtc/plan.h"

namespace kiln {

class PchCache : private Waiters {
  // Of the compiles that share one prefix and one context. Guarded by the mutex.
  struct PrefixStats;

 public:
  // One compile's dealings with the cache.
  struct Attempt {
    NvrtcWorkers* workers = nullptr;
    std::string caller;
    Macros macros;
    // Shortest first, with the statistics of each at its position.
    std::vector<IncludePrefix> prefixes;
    std::vector<std::shared_ptr<PrefixStats>> stats;
    // The PCH to try, if any, and the position of its prefix.
    std::shared_ptr<const Pch> pch;
    size_t chosen = 0;
    // Why there is none to try, or none of a longer prefix.
    std::string no_pch_reason;
  };

  PchCache(uint64_t capacity, fs::path folder, ContentStore& contents,
           const WorkerContext& context);
  ~PchCache() override;

  // Why no compile of this plan can have one, or "".
  static std::string rules_out(const Plan& plan);

  // Waits for a build only if that should end sooner than a compile without it.
  Attempt begin(const Plan& plan, NvrtcWorkers& workers, FileView& files, const Waiters& waiters);
  // The compile has proved heavy. If a core is free, this builds from what it reads, as it reads.
  void build_beside(const Attempt& attempt, const Plan& plan, std::shared_ptr<LiveReads> reads);
  // `result_valid` says whether the result of the compile with the PCH could be kept.
  void report_use(const Attempt& attempt, bool result_valid, double seconds);
  // After a compile that succeeded.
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
  // For prefixes that came again, and for one beside a compile, which must not hold those up. The
  // first of each is being built.
  std::array<std::deque<Pending>, 2> pending_ KILN_GUARDED_BY(mutex_);
  std::jthread builder_;
  std::jthread builder_beside_;
};

}  // namespace kiln
