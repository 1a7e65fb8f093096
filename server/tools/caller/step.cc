#include "server/tools/caller/step.h"

#include <absl/cleanup/cleanup.h>

namespace kiln {
namespace {

// A caller is told whom it waits for once it has waited this long.
constexpr Seconds kLongWait{0.5};
constexpr size_t kMaxHolderBytes = 256;

// The rest of an entry whose first message has been read.
class EntryRemainder : public EntryStream {
 public:
  EntryRemainder(std::optional<v1::EntryMessage> first, CallerStream& caller, bool holds_lease)
      : first_(std::move(first)), caller_(caller), holds_lease_(holds_lease) {}

  bool read(v1::EntryMessage& message) override {
    // A holder may also be stopped while it sends.
    if (!first_)
      return (!holds_lease_ || caller_.await_message(kLeaseTimeout)) && caller_.read(message);
    message = std::move(*first_);
    first_.reset();
    return true;
  }
  void write(const v1::EntryMessage& message) override { caller_.write(message); }

 private:
  std::optional<v1::EntryMessage> first_;
  CallerStream& caller_;
  const bool holds_lease_;
};

KeyFields key_fields_of(const v1::EntryKey& key) {
  return {{"tool", key.tool()}, {"key format", "1"}, {"caller's key", key.key()}};
}

}  // namespace

std::string key_of_caller_entry(const v1::EntryKey& key) {
  if (key.key().empty() || key.key().size() > kKiB)
    throw ServiceError(StatusCode::kInvalidArgument, "an entry's key has from 1 to 1,024 bytes");
  return caller_key_of(key_fields_of(key));
}

CallerStep::CallerStep(CallerTool& tool, const v1::EntryRequest& request, CallerStream& caller,
                       const Limits& limits)
    : Step(tool), request_(request), holders_(tool.holders()), caller_(caller), limits_(limits) {
  if (request.holder().size() > kMaxHolderBytes)
    throw ServiceError(StatusCode::kInvalidArgument,
                       "a holder's description has at most 256 bytes");
  key_ = key_of_caller_entry(request.key());
}

KeyFields CallerStep::key_fields() const { return key_fields_of(request_.key()); }

void CallerStep::note_heard() {
  last_heard_ = Clock::now();
  if (holds_lease_) holders_.set(key_, {request_.holder(), last_heard_});
}

bool CallerStep::has_fallen_silent() const {
  return !request_.holder().empty() && Clock::now() - last_heard_.load() > kLeaseTimeout;
}

bool CallerStep::await_entry(Seconds timeout) {
  while (!entry_start_) {
    v1::EntryMessage message;
    if (!caller_.await_message(timeout)) return false;
    if (!caller_.read(message)) break;
    note_heard();
    if (!message.has_progress()) entry_start_ = std::move(message);
  }
  return true;
}

void CallerStep::attend_waiter(const std::function<std::string()>& remote_holder) {
  if (request_.holder().empty()) return;
  await_entry(Seconds(0));
  const std::optional<LeaseHolders::Holder> holder = holders_.find(key_);
  const bool is_stalled = holder && Clock::now() - holder->last_heard > kLeaseTimeout / 2;
  const bool has_news =
      is_stalled ? !told_of_stall_ : !told_of_wait_ && Clock::now() - start_ >= kLongWait;
  if (!has_news) return;
  told_of_wait_ = true;
  told_of_stall_ = is_stalled;
  v1::EntryMessage message;
  const std::string description = holder ? holder->description : remote_holder();
  message.mutable_waiting()->set_holder(description.empty() ? "another caller" : description);
  message.mutable_waiting()->set_stalled(is_stalled);
  caller_.write(message);
}

Outcome CallerStep::run(const Waiters& /*waiters*/) {
  // Its reports may lie unread, if the search of the tiers was slow.
  if (has_fallen_silent()) await_entry(Waiters::kPoll);
  // A silent caller gets no more time, or each stopped rank of a job would hold up the others in
  // turn.
  const bool was_silent = has_fallen_silent();
  leased_ = holds_lease_ = true;
  const absl::Cleanup release = [this] {
    holds_lease_ = false;
    holders_.erase(key_);
  };
  note_heard();
  send_miss();
  if (!await_entry(was_silent ? Seconds(0) : kLeaseTimeout)) throw LeaseLost();
  return receive();
}

Outcome CallerStep::receive() {
  v1::EntryMessage last;
  std::optional<v1::CallerEntry> entry =
      EntryRemainder(std::exchange(entry_start_, std::nullopt), caller_, holds_lease_)
          .receive(last, limits_.entry_bytes);
  if (leased_ && last.has_miss())
    throw Refusal(v1::NOT_CACHED, "the lease's holder had nothing to store");
  if (!entry) throw ServiceError(StatusCode::kCancelled, "the caller made no entry");
  Outcome outcome{.name = entry->name(), .target = entry->target(), .seconds = entry->seconds()};
  for (auto& output : *entry->mutable_outputs())
    outcome.add_output(output.first, std::move(output.second));
  return outcome;
}

void CallerStep::send_hit(std::string_view id, const Outcome& outcome, v1::Origin origin) {
  v1::CallerEntry description;
  description.set_name(outcome.name);
  description.set_target(outcome.target);
  description.set_seconds(outcome.seconds);
  description.set_origin(origin);
  description.set_id(to_hex(id));
  caller_.send(description, outcome.outputs);
}

void CallerStep::send_miss() {
  v1::EntryMessage message;
  message.mutable_miss()->set_leased(leased_);
  caller_.write(message);
}

}  // namespace kiln
