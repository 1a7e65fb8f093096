// What became of a run's compiles. The relay counts, in memory that it shares with `kiln run`.
#pragma once

#include <atomic>
#include <cstdint>

namespace kiln::cli {

struct Tally {
  std::atomic<uint64_t> compiles = 0;
  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> fall_backs = 0;
  std::atomic<double> saved_seconds = 0;
  // With --verify, each compile and hit is one of these three.
  std::atomic<uint64_t> verified = 0;
  std::atomic<uint64_t> differences = 0;
  std::atomic<uint64_t> not_compared = 0;
  std::atomic<bool> recording_failed = false;
  std::atomic<bool> met_nvrtc = false;
};

}  // namespace kiln::cli
