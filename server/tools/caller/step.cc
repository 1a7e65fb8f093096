#include "server/tools/caller/step.h"

namespace kiln {

CallerStep::CallerStep(Tool& tool, const std::string& callers_key, EntryStream& caller,
                       const Limits& limits)
    : Step(tool), callers_key_(callers_key), caller_(caller), limits_(limits) {
  if (callers_key.empty() || callers_key.size() > kKiB)
    throw ServiceError(StatusCode::kInvalidArgument, "an entry's key has from 1 to 1,024 bytes");
  key_ = caller_key_of(CallerStep::key_fields());
}

KeyFields CallerStep::key_fields() const {
  return {{"tool", tool().name()}, {"key format", "1"}, {"caller's key", callers_key_}};
}

Outcome CallerStep::run(const Waiters& /*waiters*/) {
  leased_ = true;
  send_miss();
  return receive();
}

Outcome CallerStep::receive() {
  v1::EntryMessage last;
  std::optional<v1::CallerEntry> entry = caller_.receive(last, limits_.entry_bytes);
  if (!entry) throw ServiceError(StatusCode::kCancelled, "the caller made no entry");
  Outcome outcome{.name = entry->name(), .target = entry->target(), .seconds = entry->seconds()};
  for (auto& output : *entry->mutable_outputs())
    outcome.add_output(output.first, std::move(output.second));
  return outcome;
}

void CallerStep::send_hit(const Outcome& outcome, v1::Origin origin) {
  v1::CallerEntry description;
  description.set_name(outcome.name);
  description.set_target(outcome.target);
  description.set_seconds(outcome.seconds);
  description.set_origin(origin);
  caller_.send(description, outcome.outputs);
}

void CallerStep::send_miss() {
  v1::EntryMessage message;
  message.mutable_miss()->set_leased(leased_);
  caller_.write(message);
}

}  // namespace kiln
