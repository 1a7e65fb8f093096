// The making of one entry by the caller at the other end of a stream.
#pragma once

#include "common/config/caller_tools.h"
#include "common/ipc/entry_stream.h"
#include "server/step/step.h"
#include "server/support/limits.h"

namespace kiln {

class CallerStep : public Step {
 public:
  // The arguments must outlive it. Throws a ServiceError for a key that is malformed.
  CallerStep(Tool& tool, const std::string& callers_key, EntryStream& caller, const Limits& limits);

  std::string name() const override { return std::string(tool().name()) + "'s entry"; }
  const std::string& key() const override { return key_; }
  KeyFields key_fields() const override;
  bool needs_slot() const override { return false; }
  // Gives the caller the lease, and waits for its entry.
  Outcome run(const Waiters& waiters) override;
  bool counts(const Outcome& outcome) const override {
    return outcome.output(kManifestOutput).empty();
  }
  void present(const Outcome& /*outcome*/, v1::TargetResult& /*result*/) const override {}

  bool was_leased() const { return leased_; }
  // Throws a ServiceError if the caller sends no whole entry.
  Outcome receive();
  void send_hit(const Outcome& outcome, v1::Origin origin);
  void send_miss();

 private:
  const std::string& callers_key_;
  EntryStream& caller_;
  const Limits& limits_;
  std::string key_;
  bool leased_ = false;
};

}  // namespace kiln
