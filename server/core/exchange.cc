#include "server/core/exchange.h"

#include "common/base/text.h"
#include "server/tools/caller/step.h"

namespace kiln {
namespace {

// A lease's holder may be stuck, and the daemon cannot stop it. So the wait for it has an end.
class LeaseWaiter : public Waiters {
 public:
  explicit LeaseWaiter(const CallScope& scope) : scope_(scope) {}

  bool is_overdue() const { return seconds_since(start_) > scope_.limits.compile_seconds; }
  bool interactive() const override { return true; }
  bool abandoned() const override { return scope_.cancelled || is_overdue(); }

 private:
  const CallScope& scope_;
  const Clock::time_point start_ = Clock::now();
};

Tool& caller_tool_named(Tools& tools, const std::string& name) {
  std::vector<std::string> known;
  for (CallerTool& tool : tools.callers) {
    if (tool.name() == name) return tool;
    known.emplace_back(tool.name());
  }
  throw ServiceError(
      StatusCode::kInvalidArgument,
      fmt::format("this daemon keeps entries of {}, and not of '{}'", join(known, ", "), name));
}

Found find_or_lease(CallScope& scope, CallerStep& step) {
  const LeaseWaiter waiter(scope);
  try {
    return scope.pipeline.get(step, waiter, scope.turns);
  } catch (const ServiceError&) {
    if (step.was_leased() || !waiter.is_overdue()) throw;
    return {};
  }
}

void store_entry(CallScope& scope, const v1::EntryRequest& request, bool writer, CallerStep& step) {
  if (!writer) throw ServiceError(StatusCode::kPermissionDenied, "storing needs the writer role");
  if (request.recorded() && !scope.cache.trusts_caller_entries()) {
    throw ServiceError(StatusCode::kPermissionDenied,
                       "the daemon was not started with --trust-caller-entries");
  }
  Outcome outcome = step.receive();
  if (!request.recorded() && step.counts(outcome))
    step.tool().counters().count_run(false, outcome.seconds);
  scope.cache.store(step.key(), std::move(outcome), nullptr);
}

}  // namespace

v1::Origin exchange_entry(CallScope& scope, const v1::EntryRequest& request, bool writer,
                          EntryStream& caller) {
  if (!v1::EntryRequest::Mode_IsValid(request.mode()))
    throw ServiceError(StatusCode::kInvalidArgument, "the mode is not one that this release knows");
  CallerStep step(caller_tool_named(scope.tools, request.key().tool()), request.key().key(), caller,
                  scope.limits);
  if (request.mode() == v1::EntryRequest::STORE) {
    store_entry(scope, request, writer, step);
    return v1::COMPILED;
  }
  const Found found = writer && request.mode() == v1::EntryRequest::LEASE
                          ? find_or_lease(scope, step)
                          : scope.cache.find(step.key(), step.inputs(), Reach::kShared);
  if (!found) {
    step.send_miss();
  } else if (found.origin != v1::COMPILED) {
    if (step.counts(found.entry->outcome))
      step.tool().counters().count_hit(found.origin, found.entry->outcome.seconds);
    step.send_hit(found.entry->outcome, found.origin);
  }
  return found.origin;
}

}  // namespace kiln
