// The making of one entry by the caller at the other end of a stream.
#pragma once

#include "server/step/step.h"
#include "server/support/limits.h"
#include "server/tools/caller/stream.h"
#include "server/tools/caller/tool.h"

namespace kiln {

// The holder has been silent for too long. Its call is still open, and its entry may yet come.
class LeaseLost : public std::runtime_error {
 public:
  LeaseLost() : std::runtime_error("the lease's holder made no progress") {}
};

// The cache's key for a caller's. Throws a ServiceError for a key that is malformed.
std::string key_of_caller_entry(const v1::EntryKey& key);

class CallerStep : public Step {
 public:
  // The arguments must outlive it. Throws a ServiceError for a request that is malformed.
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
  // Call it often while the caller waits for another's lease. It takes the caller's signs of life,
  // and tells the caller whom it waits for: once the wait is long, and again if the holder stalls.
  // `remote_holder` describes a holder on another replica, or gives an empty text.
  void attend_waiter(const std::function<std::string()>& remote_holder);
  // Whether a caller that should report progress has ceased to. Any thread may ask.
  bool has_fallen_silent() const;

  // Takes messages of progress until the entry starts or the stream ends. Returns false if the
  // caller is silent for `timeout` first.
  bool await_entry(Seconds timeout);
  // Throws a Refusal with NOT_CACHED if the lease's holder says that it has nothing to store, and a
  // ServiceError if the caller sends no whole entry.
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
