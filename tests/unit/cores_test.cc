#include "client/relay/cores.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

namespace kiln::cli {
namespace {

using Use = Cores::Use;

constexpr uint64_t kGibibyte = uint64_t{1} << 30U;
constexpr Cores::Timeouts kNoTimeouts{std::chrono::hours(1), std::chrono::hours(1)};

Cores machine(uint32_t cpus, uint64_t free_gibibytes, Cores::Timeouts timeouts = kNoTimeouts) {
  return {[=] { return Resources{cpus, UINT64_MAX, free_gibibytes * kGibibyte}; }, timeouts};
}

// Work on a thread of its own, which ends as soon as it has been allowed to start.
class Waiter {
 public:
  Waiter(Cores& cores, Use use, pid_t process)
      : thread_([&, use, process](const std::stop_token& stop) {
          const Cores::Hold hold(cores, use, process, stop);
          started_.set_value();
        }) {}

  bool is_held_back() const {
    return start_.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout;
  }
  bool starts() const {
    return start_.wait_for(std::chrono::minutes(1)) == std::future_status::ready;
  }

 private:
  std::promise<void> started_;
  std::future<void> start_ = started_.get_future();
  std::jthread thread_;
};

auto hold(Cores& cores, Use use) {
  return std::make_unique<Cores::Hold>(cores, use, 1, std::stop_token());
}

TEST(Cores, WorkersAreBoundedByCoresAndByFreeMemory) {
  EXPECT_EQ(machine(16, 100).workers(), 16U);
  EXPECT_EQ(machine(16, 3).workers(), 3U);
  EXPECT_EQ(machine(16, 0).workers(), 1U);
}

TEST(Cores, ATunersCompileWaitsForACoreAndOtherCompilesDoNot) {
  Cores cores = machine(2, 100);
  auto first = hold(cores, Use::kWorker);
  const auto second = hold(cores, Use::kCompile);
  EXPECT_TRUE(Waiter(cores, Use::kCompile, 2).starts());
  const Waiter tuner(cores, Use::kTuning, 3);
  while (!cores.is_waiting(3)) std::this_thread::yield();
  EXPECT_TRUE(tuner.is_held_back());
  first.reset();
  EXPECT_TRUE(tuner.starts());
  EXPECT_FALSE(cores.is_waiting(3));
}

TEST(Cores, ALackOfMemoryHoldsBackWorkersButNotThePrograms) {
  Cores cores = machine(4, 1);
  const auto first = hold(cores, Use::kWorker);
  EXPECT_TRUE(Waiter(cores, Use::kWorker, 2).is_held_back());
  EXPECT_TRUE(Waiter(cores, Use::kTuning, 3).starts());
}

TEST(Cores, TimingsAndCompilesTakeTurns) {
  Cores cores = machine(16, 100);
  auto compile = hold(cores, Use::kCompile);
  const Waiter timer(cores, Use::kTiming, 2);
  EXPECT_TRUE(timer.is_held_back());
  compile.reset();
  EXPECT_TRUE(timer.starts());

  auto timing = hold(cores, Use::kTiming);
  EXPECT_TRUE(Waiter(cores, Use::kTiming, 3).starts());
  const Waiter worker(cores, Use::kWorker, 4);
  EXPECT_TRUE(worker.is_held_back());
  timing.reset();
  EXPECT_TRUE(worker.starts());
}

TEST(Cores, NeitherKindOfWorkWaitsForTheOtherForEver) {
  Cores cores = machine(16, 100, {std::chrono::milliseconds(1), std::chrono::milliseconds(1)});
  const auto timing = hold(cores, Use::kTiming);
  const auto compile = hold(cores, Use::kTuning);
  EXPECT_TRUE(Waiter(cores, Use::kWorker, 2).starts());
  EXPECT_TRUE(Waiter(cores, Use::kTiming, 3).starts());
}

}  // namespace
}  // namespace kiln::cli
