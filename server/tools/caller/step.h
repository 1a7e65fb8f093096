// The step of a caller-made entry. The caller at the other end of a stream compiles, and the daemon
// receives the result.
#pragma once

#include "server/step/step.h"
#include "server/support/limits.h"
#include "server/tools/caller/stream.h"
#include "server/tools/caller/tool.h"

namespace kiln {

// Thrown when a lease's holder has been silent for too long. The holder's call is still open, and
// its entry may yet arrive.
class LeaseLost : public std::runtime_error {
 public:
  LeaseLost() : std::runtime_error("the lease's holder made no progress") {}
};

// Returns the cache's key for the key that a caller gave. Throws a ServiceError if `key` is
// malformed.
std::string key_of_caller_entry(const v1::EntryKey& key);

class CallerStep : public Step {
 public:
  // The arguments must outlive this object. Throws a ServiceError if the request is malformed.
  CallerStep(CallerTool& tool, const v1::EntryRequest& request, CallerStream& caller,
             const Limits& limits);

  std::string name() const override { return std::string(tool().name()) + "'s entry"; }
  const std::string& key() const override { return key_; }
  KeyFields key_fields() const override;
  bool needs_slot() const override { return false; }
  // Gives the caller the lease, and waits for its entry. Throws LeaseLost, or what `receive`
  // throws.
  Outcome run(const Waiters& waiters) override;
  bool counts(const Outcome& outcome) const override {
    return outcome.output(kManifestOutput).empty();
  }
  void present(const Outcome& /*outcome*/, v1::TargetResult& /*result*/) const override {}

  bool was_leased() const { return leased_; }
  // Call this often while the caller waits for another caller's lease. It reads the caller's
  // progress messages, and tells the caller who holds the lease: once after a long wait, and again
  // if the holder stalls. `remote_holder` returns the description of a holder on another replica,
  // or "".
  void attend_waiter(const std::function<std::string()>& remote_holder);
  // Returns whether a caller that should report progress has stopped doing so. Thread-safe.
  bool has_fallen_silent() const;

  // Reads progress messages until the entry starts or the stream ends. Returns false if the caller
  // is silent for `timeout` first.
  bool await_entry(Seconds timeout);
  // Reads the caller's entry. Throws a Refusal with NOT_CACHED if the lease's holder says that it
  // has nothing to store, and a ServiceError if the caller sends no whole entry.
  Outcome receive();
  void send_hit(std::string_view id, const Outcome& outcome, v1::Origin origin);
  void send_miss();

 private:
  void note_heard();

  const v1::EntryRequest& request_;
  LeaseHolders& holders_;
  CallerStream& caller_;
  const Limits& limits_;
  std::string key_;
  const Clock::time_point start_ = Clock::now();
  std::atomic<Clock::time_point> last_heard_ = start_;
  std::optional<v1::EntryMessage> entry_start_;
  bool leased_ = false;
  bool holds_lease_ = false;
  bool told_of_wait_ = false;
  bool told_of_stall_ = false;
};

}  // namespace kiln
