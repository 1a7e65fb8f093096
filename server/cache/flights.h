// Lets concurrent requests for one key share one piece of work, called a flight. The first request
// is the leader and does the work, and the others wait for its result. Thread-safe.
#pragma once

#include <list>
#include <unordered_map>

#include "common/base/mutex.h"
#include "server/cache/entry.h"
#include "server/support/waiters.h"

namespace kiln {

class Flights {
  struct Flight;

 public:
  // One request's membership of a flight. Its Waiters interface represents all members, so the work
  // continues while any member waits, and is interactive if any member is.
  class Member : public Waiters {
   public:
    Member(Flights& flights, std::string key, const Waiters& caller);
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() override;

    bool leads() const { return leads_; }
    // Only the leader may call these two. If the leader is destroyed without calling either, the
    // other members start again.
    void succeed(SharedEntry entry);
    void fail(const v1::Error& error);

    // Waits for the leader, and so is only for the other members. Returns the leader's entry, or
    // null if the leader left without a result. Throws the leader's Refusal, or a ServiceError if
    // this request is abandoned. `while_waiting` is called several times a second.
    SharedEntry wait(const std::function<void()>& while_waiting);

    bool interactive() const override;
    bool abandoned() const override;
    bool stalled() const override { return caller_.stalled(); }

   private:
    Flights& flights_;
    const std::string key_;
    const Waiters& caller_;
    std::shared_ptr<Flight> flight_;
    std::list<const Waiters*>::iterator place_;
    bool leads_ = false;
  };

 private:
  Mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Flight>> flights_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
