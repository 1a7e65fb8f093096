// What became of a run's work. The relay counts, in memory that it shares with `kiln run`.
#pragma once

#include <atomic>
#include <cstdint>

#include "common/config/caller_tools.h"

namespace kiln::cli {

struct ToolTally {
  std::atomic<uint32_t> compiles = 0;
  std::atomic<uint32_t> hits = 0;
  std::atomic<uint32_t> fall_backs = 0;
  // Of what a tool keeps beside its compiles, such as launchers and tunings.
  std::atomic<uint32_t> other_builds = 0;
  std::atomic<uint32_t> other_hits = 0;
  std::atomic<double> saved_seconds = 0;

  void count(bool compiled, double seconds_when_compiled) {
    ++(compiled ? compiles : hits);
    if (!compiled) saved_seconds += seconds_when_compiled;
  }
  void count_other(bool built, double seconds_when_built) {
    ++(built ? other_builds : other_hits);
    if (!built) saved_seconds += seconds_when_built;
  }
};

struct Tally {
  ToolTally nvrtc;
  ToolTally nvjitlink;
  std::array<ToolTally, kCallerTools.size()> callers;
  // With --verify, each compile and hit is one of these three.
  std::atomic<uint32_t> verified = 0;
  std::atomic<uint32_t> differences = 0;
  std::atomic<uint32_t> not_compared = 0;
  std::atomic<bool> recording_failed = false;
  std::atomic<bool> met_nvrtc = false;
};

}  // namespace kiln::cli
