#include "server/cache/flights.h"

namespace kiln {

struct Flights::Flight {
  std::mutex mutex;
  std::condition_variable landed;
  std::list<const Demand*> passengers;
  bool over = false;
  SharedEntry entry;
  std::optional<v1::Error> error;
};

Flights::Seat::Seat(Flights& flights, std::string key, const Demand& demand)
    : flights_(flights), key_(std::move(key)), demand_(demand) {
  const std::lock_guard lock(flights.mutex_);
  std::shared_ptr<Flight>& flight = flights.flights_[key_];
  leads_ = !flight;
  if (leads_) flight = std::make_shared<Flight>();
  flight_ = flight;
  const std::lock_guard flight_lock(flight_->mutex);
  place_ = flight_->passengers.insert(flight_->passengers.end(), &demand);
}

Flights::Seat::~Seat() {
  if (leads_) {
    const std::lock_guard lock(flights_.mutex_);
    flights_.flights_.erase(key_);
  }
  const std::lock_guard lock(flight_->mutex);
  flight_->passengers.erase(place_);
  if (!leads_) return;
  flight_->over = true;
  flight_->landed.notify_all();
}

void Flights::Seat::succeed(SharedEntry entry) {
  const std::lock_guard lock(flight_->mutex);
  flight_->entry = std::move(entry);
}

void Flights::Seat::fail(const v1::Error& error) {
  const std::lock_guard lock(flight_->mutex);
  flight_->error = error;
}

SharedEntry Flights::Seat::wait() {
  std::unique_lock lock(flight_->mutex);
  while (!flight_->landed.wait_for(lock, 4 * kPoll, [&] { return flight_->over; })) {
    demand_.throw_if_abandoned();
  }
  if (flight_->error) throw Refusal(*flight_->error);
  return flight_->entry;
}

bool Flights::Seat::interactive() const {
  const std::lock_guard lock(flight_->mutex);
  return std::ranges::any_of(flight_->passengers, &Demand::interactive);
}

bool Flights::Seat::abandoned() const {
  const std::lock_guard lock(flight_->mutex);
  return std::ranges::all_of(flight_->passengers, &Demand::abandoned);
}

}  // namespace kiln
