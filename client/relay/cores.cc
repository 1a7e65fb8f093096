#include "client/relay/cores.h"

#include <algorithm>

namespace kiln::cli {
namespace {

// A large kernel takes about this much in Triton and ptxas together.
constexpr uint64_t kBytesPerWorker = uint64_t{1} << 30U;
// A wait looks at its stop token and its deadline this often.
constexpr std::chrono::milliseconds kPollInterval{50};

}  // namespace

Cores::Hold::Hold(Cores& cores, Use use, pid_t process, const std::stop_token& stop)
    : cores_(cores), use_(use) {
  use == Use::kTiming ? cores.begin_timing(stop) : cores.begin_compile(use, process, stop);
}

Cores::Hold::~Hold() {
  const MutexLock lock(cores_.mutex_);
  --(use_ == Use::kTiming ? cores_.timings_ : cores_.compiles_);
  cores_.changed_.notify_all();
}

Cores::Use Cores::use_named(std::string_view name) {
  if (name == "compile") return Use::kCompile;
  if (name == "tuning") return Use::kTuning;
  if (name == "worker") return Use::kWorker;
  if (name == "timing") return Use::kTiming;
  throw std::invalid_argument("an unknown use of the cores");
}

uint32_t Cores::workers() {
  const MutexLock lock(mutex_);
  return limit_for(Use::kWorker);
}

bool Cores::is_waiting(pid_t process) {
  const MutexLock lock(mutex_);
  return waiting_.contains(process);
}

uint32_t Cores::limit_for(Use use) {
  // The program's use of memory changes. While compiles run, a new reading would count them twice.
  if (!resources_ || compiles_ == 0) resources_ = measure_();
  if (use != Use::kWorker) return resources_->cpus;
  return static_cast<uint32_t>(
      std::clamp<uint64_t>(resources_->free_memory_bytes / kBytesPerWorker, 1, resources_->cpus));
}

void Cores::begin_compile(Use use, pid_t process, const std::stop_token& stop) {
  MutexLock lock(mutex_);
  const auto place = waiting_.insert(process);
  while (use != Use::kCompile && !stop.stop_requested()) {
    const bool is_timing =
        timings_ > 0 && Clock::now() < last_timing_began_ + timeouts_.for_timings;
    if (!is_timing && compiles_ < limit_for(use)) break;
    changed_.wait_until(lock, Clock::now() + kPollInterval);
  }
  waiting_.erase(place);
  ++compiles_;
}

void Cores::begin_timing(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  const Clock::time_point deadline = Clock::now() + timeouts_.for_compiles;
  while ((compiles_ > 0 || !waiting_.empty()) && Clock::now() < deadline && !stop.stop_requested())
    changed_.wait_until(lock, Clock::now() + kPollInterval);
  ++timings_;
  last_timing_began_ = Clock::now();
}

}  // namespace kiln::cli
