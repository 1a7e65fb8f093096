#include "server/tools/nvrtc/pch/cache.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/support/log.h"

namespace kiln {
namespace {

// Each may hold a manifest, so this bounds memory.
constexpr uint64_t kMaxPrefixStats = 128;
constexpr size_t kMaxPendingBuilds = 8;
constexpr int kUsesBeforeJudging = 3;
constexpr int kMaxUnusedBuilds = 4;
// A prefix that was given up may only have had a bad start, such as a few typing mistakes.
constexpr int kTimesSeenBeforeRetrying = 100;

bool agrees(const Macros& fixed, const Macros& macros) {
  return std::includes(macros.begin(), macros.end(), fixed.begin(), fixed.end());
}

}  // namespace

struct PchCache::PrefixStats {
  // Since the headers last changed.
  int times_seen = 0;
  // The last compile's look-ups. They go on past the prefix, so only that compile's caller may be
  // asked about them.
  std::shared_ptr<const Manifest> files;
  std::string files_caller;
  Macros last_macros;
  bool macros_repeated = false;
  MacroNames varied;
  std::set<MacroNames> failed_moves;
  bool building = false;
  // When the build began, if it runs beside a compile.
  std::optional<Clock::time_point> began_beside;
  bool given_up = false;
  int times_seen_since_given_up = 0;
  int unused_builds = 0;
  // Why the last build failed, or why it was given up.
  std::string trouble;

  int uses = 0;
  double gained_seconds = 0;
  double last_seconds = 0;
  double slowest_plain = 0;
  double fastest_with_pch = 1e9;

  // Moving all macros lets a later sweep vary any of them, but fails if the headers use one.
  std::vector<MacroNames> moves_to_try() const {
    MacroNames all;
    for (const auto& [name, value] : last_macros) all.insert(name);
    std::vector<MacroNames> moves;
    if (!varied.empty() || (times_seen == 1 && !all.empty())) moves.push_back(all);
    if (!varied.empty() && varied != all) moves.push_back(varied);
    if (macros_repeated) moves.emplace_back();
    std::erase_if(moves, [&](const MacroNames& moved) { return failed_moves.contains(moved); });
    return moves;
  }
};

PchCache::PchCache(uint64_t capacity, fs::path folder, ContentStore& contents,
                   const WorkerContext& context)
    : capacity_(capacity),
      build_context_{contents, context.limits, *this, std::move(folder)},
      counters_(context.counters),
      busy_(context.busy),
      stats_(kMaxPrefixStats),
      builder_([this] { build_until_stopped(false); }),
      builder_beside_([this] { build_until_stopped(true); }) {}

PchCache::~PchCache() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  wake_.notify_all();
}

std::string PchCache::rules_out(const Plan& plan) {
  if (!plan.toolchain->no_pch_reason.empty()) return plan.toolchain->no_pch_reason;
  if (plan.real_paths || plan.kind == v1::LTO_IR)
    return "with -lineinfo, -G or LTO, the output records more of a compile than its code";
  return "";
}

PchCache::Attempt PchCache::begin(const Plan& plan, NvrtcWorkers& workers, FileView& files,
                                  const Waiters& waiters) {
  if (std::string reason = rules_out(plan); !reason.empty()) return {.no_pch_reason = reason};
  Attempt attempt{
      .workers = &workers, .caller = files.requester().name, .prefixes = prefixes_of(plan.call)};
  attempt.macros = movable_macros(plan.call.options);
  count_seen(attempt, plan);
  wait_for_build(attempt, waiters);
  choose(attempt, files);

  MutexLock lock(mutex_);
  attempt.no_pch_reason = why_none(attempt);
  size_t position = 0;
  PrefixStats* stats = worth_building(attempt, position);
  if (stats == nullptr) return attempt;
  // This also learns in one round trip most of what the compile is about to ask.
  const std::shared_ptr<const Manifest> earlier = stats->files;
  lock.unlock();
  const bool unchanged = files.matches(*earlier);
  lock.lock();
  if (unchanged) {
    order_build(attempt, plan);
  } else {
    for (const std::shared_ptr<PrefixStats>& each : attempt.stats) each->times_seen = 1;
    attempt.no_pch_reason = "its headers have changed since the last compile";
  }
  return attempt;
}

void PchCache::count_seen(Attempt& attempt, const Plan& plan) {
  const std::string context = pch_context(plan.call, attempt.macros);
  const std::string workers = fmt::format("{} {}", attempt.workers->generation(), plan.strict);
  const MutexLock lock(mutex_);
  for (const IncludePrefix& prefix : attempt.prefixes) {
    const std::string key = Hasher()
                                .add("workers", workers)
                                .add("context", context)
                                .add(prefix.as_header ? "header" : "directives", prefix.text)
                                .add("name", prefix.depends_on_name() ? plan.call.name : "")
                                .finish();
    if (stats_.find(key) == nullptr) {
      stats_.put(key, std::make_shared<PrefixStats>(PrefixStats{.last_macros = attempt.macros}), 1);
    }
    PrefixStats& stats = *attempt.stats.emplace_back(*stats_.find(key));
    if (stats.given_up && !stats.building &&
        ++stats.times_seen_since_given_up > kTimesSeenBeforeRetrying) {
      stats = {.last_macros = attempt.macros};
    }
    ++stats.times_seen;
    stats.macros_repeated = stats.last_macros == attempt.macros;
    for (const auto& [name, value] : attempt.macros) {
      if (std::exchange(stats.last_macros[name], value) != value) stats.varied.insert(name);
    }
  }
}

void PchCache::wait_for_build(const Attempt& attempt, const Waiters& waiters) {
  MutexLock lock(mutex_);
  for (const std::shared_ptr<PrefixStats>& stats : attempt.stats) {
    if (!stats->began_beside) continue;
    // A build takes up to twice as long as the compile beside it, which has ended if its time is
    // known.
    const Seconds plain(stats->last_seconds);
    const Clock::time_point start = Clock::now();
    if (start - *stats->began_beside < plain / 2) return;
    while (stats->began_beside && Clock::now() - start < plain * 0.75) {
      waiters.throw_if_abandoned();
      built_.wait_until(lock, Clock::now() + Waiters::kPoll);
    }
  }
}

void PchCache::choose(Attempt& attempt, FileView& files) {
  MutexLock lock(mutex_);
  const std::vector<Kept> kept(kept_.begin(), kept_.end());
  lock.unlock();
  for (size_t position = attempt.stats.size(); position-- > 0;) {
    for (const Kept& each : kept) {
      if (each.stats == attempt.stats[position] && agrees(each.pch->fixed, attempt.macros) &&
          files.matches(each.pch->manifest)) {
        attempt.pch = each.pch;
        attempt.chosen = position;
        return;
      }
    }
  }
}

std::string PchCache::why_none(const Attempt& attempt) const {
  const size_t shortest = attempt.pch ? attempt.chosen + 1 : 0;
  if (shortest == attempt.stats.size())
    return "its includes are within a declaration, or follow what cannot be moved to a header";
  for (size_t position = attempt.stats.size(); position-- > shortest;) {
    const PrefixStats& stats = *attempt.stats[position];
    if (stats.building) return "the PCH is still being built";
    if (!stats.trouble.empty()) return stats.trouble;
    if (stats.times_seen >= 2) return "no PCH is built yet for these includes, macros and headers";
  }
  return "a PCH is built only when the same includes and options come again";
}

PchCache::PrefixStats* PchCache::worth_building(const Attempt& attempt, size_t& position) const {
  const size_t shortest = attempt.pch ? attempt.chosen + 1 : 0;
  for (position = attempt.stats.size(); position-- > shortest;) {
    PrefixStats& stats = *attempt.stats[position];
    if (stats.times_seen < 2) continue;
    // A shorter prefix is no use while this one may yet work, nor if this one did not pay.
    if (stats.building || stats.given_up || !stats.files || stats.files_caller != attempt.caller)
      return nullptr;
    if (!stats.moves_to_try().empty()) return &stats;
  }
  return nullptr;
}

void PchCache::order_build(const Attempt& attempt, const Plan& plan) {
  size_t position = 0;
  PrefixStats* stats = worth_building(attempt, position);
  if (stats == nullptr || pending_[0].size() >= kMaxPendingBuilds) return;
  enqueue({attempt.stats[position],
           {attempt.workers, plan.call, plan.strict, attempt.prefixes[position], stats->files},
           stats->moves_to_try()});
}

void PchCache::build_beside(const Attempt& attempt, const Plan& plan,
                            std::shared_ptr<LiveReads> reads) {
  if (attempt.stats.empty() || !busy_.has_free_core()) return;
  // Other sources are likelier to share the directives at the top than the declarations too.
  const auto headers = std::ranges::find_if(attempt.prefixes, &IncludePrefix::as_header);
  size_t position = static_cast<size_t>(headers - attempt.prefixes.begin()) - 1;
  if (attempt.prefixes[position].end == 0 || (attempt.pch && attempt.chosen >= position))
    position = attempt.prefixes.size() - 1;
  if (attempt.pch && attempt.chosen >= position) return;

  const MutexLock lock(mutex_);
  PrefixStats& stats = *attempt.stats[position];
  // Later compiles have an earlier one's files to build from.
  if (!pending_[1].empty() || stats.files || stats.given_up || stats.moves_to_try().empty()) return;
  // A prefix that depends on the source's name is parsed twice, so waiting for it would not pay.
  if (!attempt.prefixes[position].depends_on_name()) stats.began_beside = Clock::now();
  enqueue({attempt.stats[position],
           {attempt.workers, plan.call, plan.strict, attempt.prefixes[position],
            std::make_shared<const Manifest>(attempt.pch ? attempt.pch->manifest : Manifest()),
            std::move(reads)},
           stats.moves_to_try()});
}

void PchCache::enqueue(Pending pending) {
  pending.stats->building = true;
  log::info("building a precompiled header", {{"for", pending.order.call.name}});
  const bool beside = pending.order.live != nullptr;
  pending_[beside ? 1 : 0].push_back(std::move(pending));
  wake_.notify_all();
}

void PchCache::report_use(const Attempt& attempt, bool result_valid, double seconds) {
  const MutexLock lock(mutex_);
  const std::shared_ptr<PrefixStats>& stats = attempt.stats[attempt.chosen];
  if (result_valid) {
    ++counters_.pch_uses;
    stats->unused_builds = 0;
    stats->fastest_with_pch = std::min(stats->fastest_with_pch, seconds);
  }
  stats->gained_seconds += result_valid ? attempt.pch->saving_seconds : -seconds;
  // Sources that share no include have no times worth comparing.
  const bool never_faster = attempt.prefixes[attempt.chosen].end > 0 && stats->slowest_plain > 0 &&
                            stats->fastest_with_pch >= stats->slowest_plain;
  if (++stats->uses >= kUsesBeforeJudging && (stats->gained_seconds < 0 || never_faster)) {
    stats->given_up = true;
    stats->trouble = "the PCH that was built did not save time";
    std::erase_if(kept_, [&](const Kept& each) { return each.stats == stats; });
    log::info("dropped a precompiled header that saves no time");
  }
  const auto used = std::ranges::find(kept_, attempt.pch, &Kept::pch);
  if (used != kept_.end()) kept_.splice(kept_.begin(), kept_, used);
}

void PchCache::finish(const Attempt& attempt, const Plan& plan, const Manifest& manifest,
                      double seconds, bool used_pch) {
  if (attempt.stats.empty()) return;
  const auto files = std::make_shared<const Manifest>(manifest);
  const MutexLock lock(mutex_);
  bool first_manifest = false;
  for (const std::shared_ptr<PrefixStats>& stats : attempt.stats) {
    first_manifest = first_manifest || !stats->files || stats->files_caller != attempt.caller;
    stats->files = files;
    stats->files_caller = attempt.caller;
    stats->last_seconds = seconds;
    if (!used_pch) stats->slowest_plain = std::max(stats->slowest_plain, seconds);
  }
  const auto is_new = [&](const Kept& each) {
    return each.pch != attempt.pch && has(attempt.stats, each.stats);
  };
  // Compiles that began together had no manifest to build from, unless one was built beside them.
  if (first_manifest && std::ranges::none_of(kept_, is_new)) order_build(attempt, plan);
}

void PchCache::keep(const std::shared_ptr<PrefixStats>& stats, std::shared_ptr<const Pch> pch) {
  if (pch->bytes > capacity_ || ++stats->unused_builds > kMaxUnusedBuilds) {
    stats->given_up = true;
    stats->trouble = pch->bytes > capacity_ ? "the PCH would be larger than the daemon's --pch-size"
                                            : "the PCHs that were built went unused";
    return;
  }
  stats->trouble.clear();
  // A PCH whose prefix was seen only once may never be used, so it must not evict another.
  kept_.insert(stats->times_seen < 2 ? kept_.end() : kept_.begin(), {stats, std::move(pch)});
  uint64_t bytes = 0;
  std::erase_if(kept_, [&](const Kept& each) { return (bytes += each.pch->bytes) > capacity_; });
  // Each holds a descriptor.
  if (kept_.size() > kMaxPrefixStats) kept_.pop_back();
}

void PchCache::build(const Pending& pending) {
  for (const MacroNames& moved : pending.moves) {
    std::shared_ptr<const Pch> pch;
    try {
      pch = build_pch(pending.order, moved, build_context_);
    } catch (const NoPch& problem) {
      const MutexLock lock(mutex_);
      pending.stats->failed_moves.insert(moved);
      pending.stats->trouble = problem.what();
      if (moved != pending.moves.back()) {
        log::info("trying a precompiled header that fixes more macros",
                  {{"reason", problem.what()}});
        continue;
      }
      log::info("built no precompiled header",
                {{"for", pending.order.call.name}, {"reason", problem.what()}});
      return;
    }
    const MutexLock lock(mutex_);
    log::info("built a precompiled header",
              {{"bytes", std::to_string(pch->bytes), true}, {"for", pending.order.call.name}});
    keep(pending.stats, std::move(pch));
    ++counters_.pch_builds;
    return;
  }
}

void PchCache::build_until_stopped(bool beside) {
  MutexLock lock(mutex_);
  std::deque<Pending>& queue = pending_[beside ? 1 : 0];
  while (true) {
    while (!stopping_ && queue.empty()) wake_.wait(lock);
    if (stopping_) return;
    const Pending pending = std::move(queue.front());
    lock.unlock();
    std::string failure;
    try {
      build(pending);
    } catch (const std::exception& problem) {
      failure = problem.what();
      log::info("built no precompiled header",
                {{"for", pending.order.call.name}, {"reason", failure}});
    }
    lock.lock();
    PrefixStats& stats = *pending.stats;
    queue.pop_front();
    stats.building = false;
    stats.began_beside.reset();
    built_.notify_all();
    if (failure.empty()) continue;
    stats.files = nullptr;
    stats.trouble = "building the PCH failed: " + failure;
    if (++stats.unused_builds > kMaxUnusedBuilds) stats.given_up = true;
  }
}

uint64_t PchCache::bytes() {
  const MutexLock lock(mutex_);
  uint64_t bytes = 0;
  for (const Kept& each : kept_) bytes += each.pch->bytes;
  return bytes;
}

}  // namespace kiln
