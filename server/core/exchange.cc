#include "server/core/exchange.h"

#include "server/support/log.h"
#include "server/tools/caller/step.h"

namespace kiln {
namespace {

// A caller that waits for a lease. It gives up after --compile-timeout, even if the holder still
// reports progress. A waiter whose process is stopped leaves the queue, so that the lease goes to a
// caller that can use it.
class LeaseWaiter : public Waiters {
 public:
  LeaseWaiter(const CallScope& scope, const CallerStep& step) : scope_(scope), step_(step) {}

  bool gives_up() const {
    return seconds_since(start_) > scope_.limits.compile_seconds || step_.has_fallen_silent();
  }
  bool interactive() const override { return true; }
  bool abandoned() const override { return scope_.cancelled || gives_up(); }

 private:
  const CallScope& scope_;
  const CallerStep& step_;
  const Clock::time_point start_ = Clock::now();
};

SharedEntry receive_and_store(CallScope& scope, CallerStep& step, bool is_compile) {
  Outcome outcome = step.receive();
  outcome.tool = step.tool().name();
  outcome.writer = scope.requester.name;
  if (is_compile && step.counts(outcome)) step.tool().counters().count_run(false, outcome.seconds);
  scope.cache.log_replacement(step.key(), outcome.writer, Reach::kShared);
  return scope.cache.store(step.key(), std::move(outcome), nullptr);
}

// Finds nothing if the caller should compile without a lease, or had nothing to store.
Found find_or_lease(CallScope& scope, const v1::EntryRequest& request, CallerStep& step) try {
  const LeaseWaiter waiter(scope, step);
  const auto attend = [&] {
    step.attend_waiter([&] { return scope.cache.shared().caller_with_lease(step.key()); });
  };
  try {
    return scope.pipeline.get(step, waiter, scope.turns,
                              {scope.requester.name, request.holder(), attend});
  } catch (const LeaseLost& lost) {
    log::info("ended a lease", {{"reason", lost.what()},
                                {"tool", step.tool().name()},
                                {"holder", request.holder()},
                                {"writer", scope.requester.name}});
  } catch (const ServiceError&) {
    if (step.was_leased() || !waiter.gives_up()) throw;
    return {};
  }
  // The waiters have gone on without this holder, but if it resumes, its entry is still valid.
  if (!step.await_entry(Seconds(scope.limits.compile_seconds)))
    throw ServiceError(StatusCode::kCancelled, "the caller was silent for --compile-timeout");
  return {receive_and_store(scope, step, true), v1::COMPILED};
} catch (const Refusal&) {
  // A holder had nothing to store. Its waiters would most likely have nothing either, so they are
  // not given the lease one after another.
  return {};
}

void store_entry(CallScope& scope, const v1::EntryRequest& request, bool writer, CallerStep& step) {
  if (!writer) throw ServiceError(StatusCode::kPermissionDenied, "storing needs the writer role");
  if (request.recorded() && !scope.cache.trusts_caller_entries()) {
    throw ServiceError(
        StatusCode::kPermissionDenied,
        "they can hold host code. If you trust the recording as you would a program, "
        "set KILN_TRUST_CALLER_ENTRIES=1, or start a shared daemon with "
        "--trust-caller-entries");
  }
  receive_and_store(scope, step, !request.recorded());
}

}  // namespace

v1::Origin exchange_entry(CallScope& scope, const v1::EntryRequest& request, bool writer,
                          CallerStream& caller) {
  if (!v1::EntryRequest::Mode_IsValid(request.mode()))
    throw ServiceError(StatusCode::kInvalidArgument, "the mode is not one that this release knows");
  CallerTool tool = scope.tools.caller_tool(request.key().tool());
  CallerStep step(tool, request, caller, scope.limits);
  if (request.mode() == v1::EntryRequest::STORE) {
    store_entry(scope, request, writer, step);
    return v1::COMPILED;
  }
  const Found found = writer && request.mode() == v1::EntryRequest::LEASE
                          ? find_or_lease(scope, request, step)
                          : scope.cache.find(step.key(), step.inputs(), Reach::kShared);
  if (!found) {
    if (!step.was_leased()) step.send_miss();
  } else if (found.origin != v1::COMPILED) {
    if (step.counts(found.entry->outcome))
      step.tool().counters().count_hit(found.origin, found.entry->outcome.seconds);
    scope.requester.grant(Grants::Kind::kArtifact, found.entry->id);
    step.send_hit(found.entry->id, found.entry->outcome, found.origin);
  }
  return found.origin;
}

}  // namespace kiln
