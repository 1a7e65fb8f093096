// Lets concurrent requests for one key share one piece of work. Thread-safe.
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
  // One request's part in a flight. As Waiters it speaks for all of them, so the work goes on
  // while anyone waits, and is urgent if anyone is.
  class Member : public Waiters {
   public:
    Member(Flights& flights, std::string key, const Waiters& caller);
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() override;

    bool leads() const { return leads_; }
    // The leader's. If it leaves without calling either, the others start again.
    void succeed(SharedEntry entry);
    void fail(const v1::Error& error);

    // For the others: the leader's entry, or null if it left. Throws the leader's Refusal, or a
    // ServiceError if this request is abandoned.
    // `while_waiting` is called several times a second.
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
