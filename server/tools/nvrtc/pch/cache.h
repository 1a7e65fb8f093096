// Notices include prefixes that repeat, has them precompiled in the background, and keeps the
// results under a byte cap for as long as they pay. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <thread>

#include "server/inputs/file_view.h"
#include "server/tools/nvrtc/pch/build.h"

namespace kiln {

class PchCache : private Demand {
  // The compiles that share one prefix and one context.
  struct Family;

 public:
  // One compile's dealings with the cache.
  struct Visit {
    WorkerPool* workers = nullptr;
    Macros macros;
    // In step, shortest first.
    std::vector<IncludePrefix> prefixes;
    std::vector<std::shared_ptr<Family>> families;
    // The PCH to try, if any, and the position of its prefix.
    std::shared_ptr<const Pch> pch;
    size_t chosen = 0;
    // Why there is none to try.
    std::string no_pch_reason;
  };

  PchCache(uint64_t capacity, fs::path folder, BlobStore& blobs, const Limits& limits,
           Counters& counters);
  ~PchCache() override;

  // Why no compile of this plan can have one, or "".
  static std::string rules_out(const Plan& plan);

  // Never waits for a build.
  Visit begin(const Plan& plan, WorkerPool& workers, FileView& files);
  // `stood` says whether the result of the compile with the PCH could be kept.
  void report_use(const Visit& visit, bool stood, double seconds);
  // After a compile that succeeded. `plain_seconds` is 0 if it used a PCH.
  void finish(const Visit& visit, const Plan& plan, const Manifest& manifest, double plain_seconds);

  uint64_t bytes();

 private:
  struct Kept {
    std::shared_ptr<Family> family;
    std::shared_ptr<const Pch> pch;
  };
  struct Pending {
    std::shared_ptr<Family> family;
    PchOrder order;
    // The sets of macros to try moving, in order.
    std::vector<MacroNames> attempts;
  };

  bool interactive() const override { return false; }
  bool abandoned() const override { return stopping_; }

  void count_sighting(Visit& visit, const Plan& plan);
  void choose(Visit& visit, FileView& files);
  // These four need the mutex held.
  std::string why_none(const Visit& visit) const;
  Family* worth_building(const Visit& visit, size_t& position) const;
  void order_build(const Visit& visit, const Plan& plan);
  void keep(const std::shared_ptr<Family>& family, std::shared_ptr<const Pch> pch);
  void build(const Pending& pending);
  void build_until_stopped();

  const uint64_t capacity_;
  const PchWorkshop workshop_;
  Counters& counters_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  Lru<std::shared_ptr<Family>> families_;
  // Most recently used first.
  std::list<Kept> kept_;
  std::deque<Pending> pending_;
  std::jthread builder_;
};

}  // namespace kiln
