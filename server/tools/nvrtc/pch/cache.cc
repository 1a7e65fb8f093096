#include "server/tools/nvrtc/pch/cache.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/support/log.h"

namespace kiln {
namespace {

// Each may hold a manifest, so this bounds memory.
constexpr uint64_t kMostFamilies = 128;
constexpr size_t kMostPendingBuilds = 8;
constexpr int kUsesBeforeJudging = 3;
constexpr int kMostUnusedBuilds = 4;
// A family that was given up may only have had a bad start, such as a few typing mistakes.
constexpr int kSightingsBeforeRetrying = 100;

bool agrees(const Macros& fixed, const Macros& macros) {
  return std::includes(macros.begin(), macros.end(), fixed.begin(), fixed.end());
}

}  // namespace

struct PchCache::Family {
  // Since the headers last changed.
  int sightings = 0;
  std::shared_ptr<const Manifest> files;
  Macros last_macros;
  bool macros_repeated = false;
  MacroNames varied;
  std::set<MacroNames> failed_moves;
  bool building = false;
  bool given_up = false;
  int sightings_since_given_up = 0;
  int unused_builds = 0;
  // Why the last build failed, or why it was given up.
  std::string trouble;

  int uses = 0;
  double gained_seconds = 0;
  double slowest_plain = 0;
  double fastest_with_pch = 1e9;

  // Moving all lets a sweep vary any macro later. The headers may use some, though.
  std::vector<MacroNames> moves_to_try() const {
    MacroNames all;
    for (const auto& [name, value] : last_macros) all.insert(name);
    std::vector<MacroNames> attempts;
    if (!varied.empty()) attempts.push_back(all);
    if (!varied.empty() && varied != all) attempts.push_back(varied);
    if (macros_repeated) attempts.emplace_back();
    std::erase_if(attempts, [&](const MacroNames& moved) { return failed_moves.contains(moved); });
    return attempts;
  }
};

PchCache::PchCache(uint64_t capacity, fs::path folder, BlobStore& blobs, const Limits& limits,
                   Counters& counters)
    : capacity_(capacity),
      workshop_{blobs, limits, *this, std::move(folder)},
      counters_(counters),
      families_(kMostFamilies),
      builder_([this] { build_until_stopped(); }) {}

PchCache::~PchCache() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  wake_.notify_one();
}

std::string PchCache::rules_out(const Plan& plan) {
  if (!plan.toolchain->no_pch_reason.empty()) return plan.toolchain->no_pch_reason;
  if (plan.real_paths || plan.kind == v1::LTO_IR)
    return "with -lineinfo, -G or LTO, the output records more of a compile than its code";
  return "";
}

PchCache::Visit PchCache::begin(const Plan& plan, WorkerPool& workers, FileView& files) {
  if (std::string reason = rules_out(plan); !reason.empty()) return {.no_pch_reason = reason};
  Visit visit{.workers = &workers, .prefixes = include_prefixes(plan.call.source)};
  visit.macros = movable_macros(plan.call.options);
  count_sighting(visit, plan);
  choose(visit, files);

  std::unique_lock lock(mutex_);
  if (!visit.pch) visit.no_pch_reason = why_none(visit);
  size_t position = 0;
  Family* family = worth_building(visit, position);
  if (family == nullptr) return visit;
  // This also learns in one round trip most of what the compile is about to ask.
  const std::shared_ptr<const Manifest> earlier = family->files;
  lock.unlock();
  const bool unchanged = files.matches(*earlier);
  lock.lock();
  if (unchanged) {
    order_build(visit, plan);
  } else {
    for (const std::shared_ptr<Family>& each : visit.families) each->sightings = 1;
    if (!visit.pch) visit.no_pch_reason = "its headers have changed since the last compile";
  }
  return visit;
}

void PchCache::count_sighting(Visit& visit, const Plan& plan) {
  const std::string context = pch_context(plan.call, visit.macros);
  const std::string workers = fmt::format("{} {}", visit.workers->generation(), plan.strict);
  const std::lock_guard lock(mutex_);
  for (const IncludePrefix& prefix : visit.prefixes) {
    const std::string key = Hasher()
                                .add("workers", workers)
                                .add("context", context)
                                .add("prefix", prefix.directives)
                                .finish();
    if (families_.find(key) == nullptr) {
      families_.put(key, std::make_shared<Family>(Family{.last_macros = visit.macros}), 1);
    }
    Family& family = *visit.families.emplace_back(*families_.find(key));
    if (family.given_up && !family.building &&
        ++family.sightings_since_given_up > kSightingsBeforeRetrying) {
      family = {.last_macros = visit.macros};
    }
    ++family.sightings;
    family.macros_repeated = family.last_macros == visit.macros;
    for (const auto& [name, value] : visit.macros) {
      if (std::exchange(family.last_macros[name], value) != value) family.varied.insert(name);
    }
  }
}

void PchCache::choose(Visit& visit, FileView& files) {
  std::unique_lock lock(mutex_);
  const std::vector<Kept> kept(kept_.begin(), kept_.end());
  lock.unlock();
  for (size_t position = visit.families.size(); position-- > 0;) {
    for (const Kept& each : kept) {
      if (each.family == visit.families[position] && agrees(each.pch->fixed, visit.macros) &&
          files.matches(each.pch->manifest)) {
        visit.pch = each.pch;
        visit.chosen = position;
        return;
      }
    }
  }
}

std::string PchCache::why_none(const Visit& visit) const {
  for (size_t position = visit.families.size(); position-- > 0;) {
    const Family& family = *visit.families[position];
    if (family.building) return "one is still being built";
    if (!family.trouble.empty()) return family.trouble;
    if (family.sightings >= 2) return "none is built yet for these includes, macros and headers";
  }
  return "one is built only when the same includes and options come again";
}

PchCache::Family* PchCache::worth_building(const Visit& visit, size_t& position) const {
  const size_t shortest = visit.pch ? visit.chosen + 1 : 0;
  for (position = visit.families.size(); position-- > shortest;) {
    Family& family = *visit.families[position];
    if (family.sightings < 2) continue;
    // A shorter prefix is no use while this one may yet work, nor if this one did not pay.
    if (family.building || family.given_up || !family.files) return nullptr;
    if (!family.moves_to_try().empty()) return &family;
  }
  return nullptr;
}

void PchCache::order_build(const Visit& visit, const Plan& plan) {
  size_t position = 0;
  Family* family = worth_building(visit, position);
  if (family == nullptr || pending_.size() >= kMostPendingBuilds) return;
  family->building = true;
  log::info("building a precompiled header", {{"for", plan.call.name}});
  pending_.push_back(
      {visit.families[position],
       {visit.workers, plan.call, plan.strict, visit.prefixes[position], family->files},
       family->moves_to_try()});
  wake_.notify_one();
}

void PchCache::report_use(const Visit& visit, bool stood, double seconds) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Family>& family = visit.families[visit.chosen];
  if (stood) {
    ++counters_.pch_uses;
    family->unused_builds = 0;
    family->fastest_with_pch = std::min(family->fastest_with_pch, seconds);
  }
  family->gained_seconds += stood ? visit.pch->saving_seconds : -seconds;
  // Sources that share no include have no times worth comparing.
  const bool never_faster = visit.prefixes[visit.chosen].end > 0 && family->slowest_plain > 0 &&
                            family->fastest_with_pch >= family->slowest_plain;
  if (++family->uses >= kUsesBeforeJudging && (family->gained_seconds < 0 || never_faster)) {
    family->given_up = true;
    family->trouble = "the one that was built did not save time";
    std::erase_if(kept_, [&](const Kept& each) { return each.family == family; });
    log::info("dropped a precompiled header that does not pay");
  }
  const auto used = std::ranges::find(kept_, visit.pch, &Kept::pch);
  if (used != kept_.end()) kept_.splice(kept_.begin(), kept_, used);
}

void PchCache::finish(const Visit& visit, const Plan& plan, const Manifest& manifest,
                      double plain_seconds) {
  if (visit.families.empty()) return;
  const auto files = std::make_shared<const Manifest>(manifest);
  const std::lock_guard lock(mutex_);
  bool first_manifest = false;
  for (const std::shared_ptr<Family>& family : visit.families) {
    first_manifest = first_manifest || !family->files;
    family->files = files;
    family->slowest_plain = std::max(family->slowest_plain, plain_seconds);
  }
  // Compiles that began together had no manifest to build from.
  if (first_manifest) order_build(visit, plan);
}

void PchCache::keep(const std::shared_ptr<Family>& family, std::shared_ptr<const Pch> pch) {
  if (pch->bytes > capacity_ || ++family->unused_builds > kMostUnusedBuilds) {
    family->given_up = true;
    family->trouble = pch->bytes > capacity_ ? "one would be larger than the daemon's --pch-size"
                                             : "those that were built went unused";
    return;
  }
  family->trouble.clear();
  kept_.push_front({family, std::move(pch)});
  uint64_t bytes = 0;
  std::erase_if(kept_, [&](const Kept& each) { return (bytes += each.pch->bytes) > capacity_; });
  // Each holds a descriptor.
  if (kept_.size() > kMostFamilies) kept_.pop_back();
}

void PchCache::build(const Pending& pending) {
  for (const MacroNames& moved : pending.attempts) {
    std::shared_ptr<const Pch> pch;
    try {
      pch = build_pch(pending.order, moved, workshop_);
    } catch (const NoPch& problem) {
      const std::lock_guard lock(mutex_);
      pending.family->failed_moves.insert(moved);
      pending.family->trouble = problem.what();
      if (moved != pending.attempts.back()) continue;
      log::info("built no precompiled header",
                {{"for", pending.order.call.name}, {"reason", problem.what()}});
      return;
    }
    const std::lock_guard lock(mutex_);
    log::info("built a precompiled header",
              {{"bytes", std::to_string(pch->bytes), true}, {"for", pending.order.call.name}});
    keep(pending.family, std::move(pch));
    ++counters_.pch_builds;
    return;
  }
}

void PchCache::build_until_stopped() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return stopping_ || !pending_.empty(); });
    if (stopping_) return;
    const Pending pending = std::move(pending_.front());
    pending_.pop_front();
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
    Family& family = *pending.family;
    family.building = false;
    if (failure.empty()) continue;
    family.files = nullptr;
    family.trouble = "building one failed: " + failure;
    if (++family.unused_builds > kMostUnusedBuilds) family.given_up = true;
  }
}

uint64_t PchCache::bytes() {
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const Kept& each : kept_) bytes += each.pch->bytes;
  return bytes;
}

}  // namespace kiln
