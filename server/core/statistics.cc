#include "server/core/statistics.h"

#include "common/base/text.h"

namespace kiln {
namespace {

// The names are stored in cache files, so they must not change.
struct DaemonCounter {
  const char* name;
  Counter Counters::*counter;
  void (v1::Stats::*set)(uint64_t);
};

constexpr DaemonCounter kDaemonCounters[] = {
    {"requests", &Counters::requests, &v1::Stats::set_requests},
    {"self_tests", &Counters::self_tests, &v1::Stats::set_self_tests},
    {"trials", &Counters::trials, &v1::Stats::set_trials},
    {"evictions", &Counters::evictions, &v1::Stats::set_evictions},
    {"damaged_entries", &Counters::damaged_entries, &v1::Stats::set_damaged_entries},
    {"remote_errors", &Counters::remote_errors, &v1::Stats::set_remote_errors},
    {"worker_restarts", &Counters::worker_restarts, &v1::Stats::set_worker_restarts},
    {"header_bytes_received", &Counters::header_bytes_received,
     &v1::Stats::set_header_bytes_received},
    {"pch_builds", &Counters::pch_builds, &v1::Stats::set_pch_builds},
    {"pch_uses", &Counters::pch_uses, &v1::Stats::set_pch_uses},
};

constexpr double kMicrosecondsPerSecond = 1e6;

// A caller says how long its compile took, so the time may be anything.
int64_t in_microseconds(double seconds) {
  constexpr double kMaxSeconds = 1e11;
  return seconds > 0 ? static_cast<int64_t>(std::min(seconds, kMaxSeconds) * kMicrosecondsPerSecond)
                     : 0;
}

uint64_t count_named(const Counts& counts, const std::string& name) {
  const auto found = counts.values.find(name);
  return found == counts.values.end() ? 0
                                      : static_cast<uint64_t>(std::max<int64_t>(found->second, 0));
}

// Calls `visit` with each reason and its code, such as "never_seen".
void for_each_reason(const std::function<void(size_t, const std::string&)>& visit) {
  for (int reason = 0; reason < v1::Miss::Reason_ARRAYSIZE; ++reason)
    visit(static_cast<size_t>(reason), lower(v1::Miss::Reason_Name(reason)));
}

void add_tool_counts(const Counts& counts, const std::string& tool, v1::Stats& stats) {
  const auto count = [&](const std::string& name) {
    return count_named(counts, tool + "/" + name);
  };
  const auto seconds = [&](const char* name) {
    return static_cast<double>(count(name)) / kMicrosecondsPerSecond;
  };
  v1::ToolStats& own = (*stats.mutable_tools())[tool];
  own.set_compiles(count("compiles"));
  own.set_failed_compiles(count("failed_compiles"));
  own.set_hits(count("memory_hits") + count("disk_hits") + count("remote_hits") + count("joined"));
  own.set_saved_seconds(seconds("saved_time"));
  for_each_reason([&](size_t, const std::string& code) {
    if (const uint64_t misses = count("misses/" + code); misses != 0)
      (*own.mutable_misses())[code] = misses;
    if (const uint64_t fall_backs = count("fall_backs/" + code); fall_backs != 0)
      (*own.mutable_fall_backs())[code] = fall_backs;
  });

  stats.set_compiles(stats.compiles() + own.compiles());
  stats.set_failed_compiles(stats.failed_compiles() + own.failed_compiles());
  stats.set_hits(stats.hits() + own.hits());
  stats.set_memory_hits(stats.memory_hits() + count("memory_hits"));
  stats.set_disk_hits(stats.disk_hits() + count("disk_hits"));
  stats.set_remote_hits(stats.remote_hits() + count("remote_hits"));
  stats.set_joined(stats.joined() + count("joined"));
  stats.set_compile_seconds(stats.compile_seconds() + seconds("compile_time"));
  stats.set_saved_seconds(stats.saved_seconds() + own.saved_seconds());
}

}  // namespace

Counts counts_of(const Counters& counters, const std::map<std::string, ToolCounters*>& tools) {
  Counts counts;
  for (const DaemonCounter& each : kDaemonCounters)
    counts.values[each.name] = static_cast<int64_t>(counters.*each.counter);
  for (const auto& tool : tools) {
    const ToolCounters& own = *tool.second;
    const auto set = [&](const std::string& name, auto value) {
      counts.values[fmt::format("{}/{}", tool.first, name)] = static_cast<int64_t>(value);
    };
    set("compiles", own.compiles.load());
    set("failed_compiles", own.failed_compiles.load());
    set("memory_hits", own.memory_hits.load());
    set("disk_hits", own.disk_hits.load());
    set("remote_hits", own.remote_hits.load());
    set("joined", own.joined.load());
    set("compile_time", in_microseconds(own.compile_time.total_seconds));
    set("saved_time", in_microseconds(own.saved_seconds));
    for_each_reason([&](size_t reason, const std::string& code) {
      if (own.misses[reason] != 0) set("misses/" + code, own.misses[reason].load());
      if (own.fall_backs[reason] != 0) set("fall_backs/" + code, own.fall_backs[reason].load());
    });
  }
  return counts;
}

void set_counts(const Counts& counts, v1::Stats& stats) {
  stats.set_counted_since(counts.since);
  for (const DaemonCounter& each : kDaemonCounters)
    (stats.*each.set)(count_named(counts, each.name));
  std::set<std::string> tools;
  for (const auto& [name, value] : counts.values) {
    if (contains(name, "/")) tools.insert(name.substr(0, name.find('/')));
  }
  for (const std::string& tool : tools) add_tool_counts(counts, tool, stats);
}

}  // namespace kiln
