// The daemon's counters, which GetStats and the metrics report. Lock-free.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "kiln/v1/messages.pb.h"

namespace kiln {

using Counter = std::atomic<uint64_t>;

struct Timings {
  static constexpr std::array kBounds = {0.001, 0.01, 0.05, 0.1,  0.25, 0.5,  1.0,
                                         2.5,   5.0,  10.0, 30.0, 60.0, 300.0};

  void add(double seconds) {
    ++buckets[std::lower_bound(kBounds.begin(), kBounds.end(), seconds) - kBounds.begin()];
    total_seconds += seconds;
  }

  // A histogram with one bucket for each bound. The last bucket counts the times above every bound.
  std::array<Counter, kBounds.size() + 1> buckets{};
  std::atomic<double> total_seconds = 0;
};

// Indexed by v1::Miss::Reason.
using CountsByReason = std::array<Counter, v1::Miss::Reason_ARRAYSIZE>;

struct ToolCounters {
  uint64_t hits() const { return memory_hits + disk_hits + remote_hits + joined; }

  void count_run(bool failed, double seconds) {
    ++(failed ? failed_compiles : compiles);
    compile_time.add(seconds);
  }

  void count_hit(v1::Origin origin, double seconds_when_compiled) {
    switch (origin) {
      case v1::MEMORY: ++memory_hits; break;
      case v1::DISK: ++disk_hits; break;
      case v1::REMOTE: ++remote_hits; break;
      default: ++joined;
    }
    saved_seconds += seconds_when_compiled;
  }

  Counter compiles = 0;
  Counter failed_compiles = 0;
  Counter memory_hits = 0;
  Counter disk_hits = 0;
  Counter remote_hits = 0;
  Counter joined = 0;
  std::atomic<double> saved_seconds = 0;
  Timings compile_time;
  // The daemon learns of misses and fall-backs from callers' reports.
  CountsByReason misses{};
  CountsByReason fall_backs{};
};

struct Counters {
  Counter requests = 0;
  Counter self_tests = 0;
  Counter trials = 0;
  Counter evictions = 0;
  Counter damaged_entries = 0;
  Counter remote_errors = 0;
  Counter worker_restarts = 0;
  Counter header_bytes_received = 0;
  Counter pch_builds = 0;
  Counter pch_uses = 0;
  Timings queue_time;
};

}  // namespace kiln
