// A SharedStore that can neither fail nor stall a request. Once it has used up a request's
// time, it is left alone until a background check finds it well again. What it returns is verified.
// Thread-safe.
#pragma once

#include <future>
#include <set>
#include <span>

#include "server/cache/entry.h"
#include "server/cache/shared/shared_store.h"

namespace kiln {

class SharedTier {
 public:
  // What is left of the time that one request may spend on the tier.
  using Budget = Seconds;

  // The right to compile for the fleet. It is renewed while it is held.
  class Lease {
   public:
    // `budget` must outlive it.
    Lease(SharedTier& tier, std::string_view key, Budget& budget);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Also true where the store cannot say, since compiling twice is better than not at all.
    bool try_take();

   private:
    SharedTier& tier_;
    const std::string name_;
    Budget& budget_;
    bool held_ = false;
  };

  // With an empty URL it holds nothing and grants every lease.
  SharedTier(const SharedOptions& options, Counters& counters);

  Budget budget() const { return timeout_; }

  std::vector<std::string> ids_in(std::string_view group, Budget& budget);
  // The ids are of one group.
  std::vector<SealedEntry> get(std::span<const std::string> ids, Budget& budget);
  void put(const SealedEntry& sealed, Budget& budget);
  // Returns false if the entry may still be there.
  bool erase(std::string_view id, Budget& budget);

 private:
  // It may outlive the request and this object, so it must own what it uses.
  template <class Result>
  using Operation = std::function<Result(SharedStore&)>;

  template <class Result>
  std::future<Result> start(Operation<Result> operation);
  template <class Result>
  std::optional<Result> attempt(Budget& budget, Operation<Result> operation);
  void report(const std::exception& problem, bool unreachable);
  void keep_up();
  void check_health();
  void renew_leases();
  void release(const std::string& name, Budget& budget);

  const Seconds timeout_;
  Counters& counters_;
  const std::shared_ptr<SharedStore> store_;
  const std::string holder_;
  std::atomic<bool> down_ = false;
  std::atomic<bool> warned_of_refusal_ = false;
  std::mutex leases_mutex_;
  // Compiles with different headers may hold one lease together.
  std::multiset<std::string> leases_;
  // A hung folder must not collect one stuck thread a second.
  std::future<bool> check_;
  std::future<bool> tidying_;
  std::jthread keeper_;
};

}  // namespace kiln
