// Wraps a SharedStore so that the store's errors and delays cannot fail or stall a request. A store
// that stops answering is marked as down, and is left alone until it is marked as up again.
// Thread-safe.
#pragma once

#include <future>
#include <utility>

#include "server/cache/shared/shared_store.h"
#include "server/support/counters.h"

namespace kiln {

class GuardedStore {
 public:
  // An operation may outlive the request and this object, so it must own what it uses.
  template <class Result>
  using Operation = std::function<Result(SharedStore&)>;

  // With an empty URL there is no store, and every call of `attempt` returns nothing. Throws
  // std::runtime_error for invalid or unsafe options.
  GuardedStore(const SharedOptions& options, Counters& counters);

  bool exists() const { return store_ != nullptr; }
  std::string address() const { return store_->address(); }
  bool is_down() const { return down_; }
  void mark_up();
  // Returns true for an hour after a write was denied, unless a write has succeeded since.
  bool is_read_only() const { return std::time(nullptr) < read_only_until_; }
  void mark_writable();

  // Runs `operation` on a new thread, since neither a DNS look-up nor a hung NFS mount can be
  // interrupted.
  template <class Result>
  std::future<Result> start(Operation<Result> operation) {
    std::packaged_task<Result()> task(
        [store = store_, run = std::move(operation)] { return run(*store); });
    std::future<Result> result = task.get_future();
    std::thread(std::move(task)).detach();
    return result;
  }

  // Runs `operation` and returns its result. Returns nothing if the store is down, fails, or takes
  // longer than `budget`. The elapsed time is subtracted from `budget`.
  template <class Result>
  std::optional<Result> attempt(Seconds& budget, Operation<Result> operation) {
    if (!store_ || down_ || budget <= Seconds(0)) return std::nullopt;
    try {
      const Clock::time_point asked = Clock::now();
      std::future<Result> result = start(std::move(operation));
      if (result.wait_for(budget) == std::future_status::ready) {
        budget -= Clock::now() - asked;
        return result.get();
      }
      report_timeout(std::exchange(budget, Seconds(0)));
    } catch (const Unreachable& problem) {
      report_outage(problem);
    } catch (const std::exception& problem) {
      report_refusal(problem);
    }
    return std::nullopt;
  }

  // Counts the error, and warns of it unless that would repeat a warning.
  void report_refusal(const std::exception& problem);

 private:
  void report_denial(const std::exception& problem);
  void report_outage(const std::exception& problem);
  void report_timeout(Seconds waited);

  const Seconds timeout_;
  Counters& counters_;
  const std::shared_ptr<SharedStore> store_;
  std::atomic<bool> down_ = false;
  // The time until which the store counts as read-only. It is 0 unless the last write was denied.
  std::atomic<std::time_t> read_only_until_ = 0;
  std::atomic<std::time_t> warned_of_denial_at_ = 0;
  std::atomic<std::time_t> warned_of_refusal_at_ = 0;
  std::atomic<size_t> hash_of_warned_refusal_ = 0;
  std::atomic<std::time_t> warned_of_timeout_at_ = 0;
};

}  // namespace kiln
