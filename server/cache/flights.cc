#include "server/cache/flights.h"

#include "common/base/check.h"
#include "common/base/clock.h"

namespace kiln {

struct Flights::Flight {
  Mutex mutex;
  CondVar ended;
  std::list<const Waiters*> members KILN_GUARDED_BY(mutex);
  bool done KILN_GUARDED_BY(mutex) = false;
  SharedEntry entry KILN_GUARDED_BY(mutex);
  std::optional<v1::Error> error KILN_GUARDED_BY(mutex);
};

Flights::Member::Member(Flights& flights, std::string key, const Waiters& caller)
    : flights_(flights), key_(std::move(key)), caller_(caller) {
  const MutexLock lock(flights.mutex_);
  std::shared_ptr<Flight>& flight = flights.flights_[key_];
  leads_ = !flight;
  if (leads_) flight = std::make_shared<Flight>();
  flight_ = flight;
  const MutexLock flight_lock(flight_->mutex);
  place_ = flight_->members.insert(flight_->members.end(), &caller);
}

Flights::Member::~Member() {
  if (leads_) {
    const MutexLock lock(flights_.mutex_);
    flights_.flights_.erase(key_);
  }
  const MutexLock lock(flight_->mutex);
  flight_->members.erase(place_);
  if (!leads_) return;
  flight_->done = true;
  flight_->ended.notify_all();
}

void Flights::Member::succeed(SharedEntry entry) {
  KILN_CHECK(leads_ && entry->outcome.reuse != Outcome::Reuse::kPrivate);
  const MutexLock lock(flight_->mutex);
  flight_->entry = std::move(entry);
}

void Flights::Member::fail(const v1::Error& error) {
  KILN_CHECK(leads_);
  const MutexLock lock(flight_->mutex);
  flight_->error = error;
}

SharedEntry Flights::Member::wait(const std::function<void()>& while_waiting) {
  KILN_CHECK(!leads_);
  MutexLock lock(flight_->mutex);
  while (!flight_->done) {
    if (flight_->ended.wait_until(lock, Clock::now() + 4 * kPoll)) continue;
    lock.unlock();
    while_waiting();
    caller_.throw_if_abandoned();
    lock.lock();
  }
  if (flight_->error) throw Refusal(*flight_->error);
  return flight_->entry;
}

bool Flights::Member::interactive() const {
  const MutexLock lock(flight_->mutex);
  return std::ranges::any_of(flight_->members, &Waiters::interactive);
}

bool Flights::Member::abandoned() const {
  const MutexLock lock(flight_->mutex);
  return std::ranges::all_of(flight_->members, &Waiters::abandoned);
}

}  // namespace kiln
