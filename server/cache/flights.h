// Lets concurrent requests for one key share one piece of work. Thread-safe.
#pragma once

#include <condition_variable>
#include <list>

#include "server/cache/entry.h"

namespace kiln {

class Flights {
  struct Flight;

 public:
  // One request's part in a flight. As a Demand it speaks for all of them, so the work goes on
  // while anyone waits, and is urgent if anyone is.
  class Seat : public Demand {
   public:
    Seat(Flights& flights, std::string key, const Demand& demand);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat() override;

    bool leads() const { return leads_; }
    // The leader's. If it leaves without calling either, the others start again.
    void succeed(SharedEntry entry);
    void fail(const v1::Error& error);

    // For the others: the leader's entry, or null if it left. Throws the leader's Refusal, or a
    // ServiceError if this request is abandoned.
    SharedEntry wait();

    bool interactive() const override;
    bool abandoned() const override;
    bool stalled() const override { return demand_.stalled(); }

   private:
    Flights& flights_;
    const std::string key_;
    const Demand& demand_;
    std::shared_ptr<Flight> flight_;
    std::list<const Demand*>::iterator place_;
    bool leads_ = false;
  };

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Flight>> flights_;
};

}  // namespace kiln
