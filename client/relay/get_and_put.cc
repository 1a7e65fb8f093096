#include "client/relay/get_and_put.h"

#include "client/relay/entries.h"

namespace kiln::cli {
namespace {

using protocol::Message;

Key read_key(const Message& message) {
  Key key{.digest = message.text("key"), .recipe = message.text("recipe")};
  const std::vector<std::string> kinds = message.texts("field_kind");
  const std::vector<std::string> names = message.texts("field_name");
  const std::vector<std::string> values = message.texts("field");
  if (key.digest.empty() || kinds.size() != names.size() || names.size() != values.size())
    throw wire::Broken("a key is malformed");
  for (size_t i = 0; i < kinds.size(); ++i) {
    v1::KeyField::Kind kind = v1::KeyField::DERIVED;
    v1::KeyField::Kind_Parse(upper(kinds[i]), &kind);
    key.fields.push_back({kind, names[i], values[i]});
  }
  return key;
}

Message with_outputs(const v1::CallerEntry& entry) {
  Message message;
  for (const auto& output : entry.outputs())
    message.add("output_name", output.first).add("output", output.second);
  return message;
}

// Serves one `get` and the messages that follow it, or one `put`.
class Exchange {
 public:
  Exchange(Call& call, const Message& first, int socket)
      : call_(call), first_(first), key_(read_key(first)), socket_(socket) {}

  void serve_get() {
    const bool is_probe = first_.number("probe") != 0;
    MaybeEntry found;
    try_daemon([&] {
      // Under --verify a hit is compiled too, so a probe leaves the look-up to its `put`.
      if (is_probe && is_verifying()) return;
      found = first_.number("lease") != 0 ? get_or_make(call_, key_, [&] { return await_entry(); })
                                          : get(call_, key_);
    });
    if (found && !is_verifying()) return serve_hit(*found);
    if (is_probe) {
      // The `put` that may follow is counted, and meets the same trouble with the daemon.
      if (!found) call_.dismiss();
      return Message().send(socket_);
    }
    if (!last_) {
      await_entry();
      if (found && (made_ || last_->text("reason") == "compile_failed")) return verify(*found);
      if (made_ && !call_.has_fallen_back()) try_daemon([&] { put(call_, key_, *made_); });
    }
    finish(0);
  }

  void serve_put() {
    take(first_, 0);
    if (first_.number("note") != 0) {
      if (!is_verifying()) try_daemon([&] { put(call_, key_, *made_); });
      call_.dismiss();
      return Message().send(socket_);
    }
    MaybeEntry found;
    try_daemon([&] {
      if (is_verifying()) found = get(call_, key_);
      if (!found) put(call_, key_, *made_);
    });
    found ? verify(*found) : finish(made_->seconds());
  }

 private:
  bool is_verifying() const { return call_.session().flags().verify; }

  void try_daemon(const std::function<void()>& work) {
    try {
      work();
    } catch (const wire::Broken&) {
      throw;
    } catch (const std::runtime_error& problem) {
      call_.fall_back(problem);
    }
  }

  // Records the `put` or `event` with which the process ends a compile that took `seconds`.
  void take(Message message, double seconds) {
    last_ = std::move(message);
    if (last_->text("type") != "put") return;
    const std::vector<std::string> names = last_->texts("output_name");
    std::vector<std::string> outputs = last_->texts("output");
    if (names.size() != outputs.size()) throw wire::Broken("an output has no name");
    made_.emplace().set_name(call_.name());
    if (last_->has("microseconds"))
      seconds = static_cast<double>(last_->number("microseconds")) / 1e6;
    made_->set_seconds(std::max(0.0, seconds));
    for (size_t i = 0; i < names.size(); ++i)
      (*made_->mutable_outputs())[valid_utf8(names[i])] = std::move(outputs[i]);
  }

  // Tells the process of the miss, and waits for what it makes.
  MaybeEntry await_entry() {
    call_.begin_compiling();
    Message answer = Message().ask(socket_);
    take(std::move(answer), call_.compile_seconds());
    return made_;
  }

  void serve_hit(const v1::CallerEntry& entry) {
    const bool is_repeat =
        first_.number("counts_once") != 0 && !call_.session().is_first_hit(key_.digest);
    is_repeat ? call_.dismiss() : call_.hit(entry.seconds());
    const Clock::time_point start = Clock::now();
    with_outputs(entry).send(socket_);
    std::optional<Message> next = Message::receive(socket_);
    if (!next) return;
    // The tool has found that the entry does not suit, and has compiled after all.
    take(std::move(*next), seconds_since(start));
    call_.set_reason(v1::Miss::REJECTED);
    if (made_) try_daemon([&] { put(call_, key_, *made_); });
    finish(0);
  }

  void verify(const v1::CallerEntry& stored) {
    call_.hit(0);
    Comparison comparison = made_ ? compare_outputs(stored, *made_)
                                  : Comparison{.differing = {"result"}, .entry_id = stored.id()};
    if (!comparison.differing.empty() && last_->number("compares") != 0) {
      const Message verdict = with_outputs(stored).ask(socket_);
      comparison.differing = verdict.texts("differing");
      comparison.why_not_compared = verdict.text("detail");
    }
    call_.report_comparison(comparison);
    Message().send(socket_);
  }

  void finish(double earlier_seconds) {
    if (call_.has_fallen_back()) {
      // The daemon could not be used, which is the reason that matters.
    } else if (made_) {
      call_.compiled(question_about(call_, key_), earlier_seconds);
    } else {
      take_event(call_, *last_);
    }
    Message().send(socket_);
  }

  Call& call_;
  const Message& first_;
  const Key key_;
  const int socket_;
  // The `put` or the `event` that ended the compile, and the entry of a `put`.
  std::optional<Message> last_;
  MaybeEntry made_;
};

}  // namespace

void serve_get_or_put(Call& call, const Message& first, int socket) {
  Exchange exchange(call, first, socket);
  first.text("type") == "put" ? exchange.serve_put() : exchange.serve_get();
}

void take_event(Call& call, const Message& event) {
  v1::Miss::Reason reason = v1::Miss::UNSUPPORTED;
  v1::Miss::Reason_Parse(upper(event.text("reason")), &reason);
  if (reason == v1::Miss::COMPILE_FAILED || reason == v1::Miss::NOT_STORED) {
    call.compiled(reason, event.text("detail"));
  } else {
    call.fall_back(reason, event.text("detail"));
  }
}

}  // namespace kiln::cli
