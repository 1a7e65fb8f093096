// A miss, in order:   find -> flight -> slot -> lease -> find -> run -> store
// `get` makes the callers of this daemon share one flight, and its leader does the rest in `lead`.
#include "server/core/pipeline.h"

#include "server/cache/history.h"

namespace kiln {
namespace {

// Returns whether every waiter would get the same error if it ran the step itself. That is not
// known if the run looked at the leader's own files.
bool applies_to_all_waiters(const v1::Error& error, Step& step) {
  const v1::ErrorCode code = error.code();
  return !step.inputs().reached_caller() &&
         (code == v1::COMPILE_TIMED_OUT || code == v1::COMPILE_OUT_OF_MEMORY ||
          code == v1::COMPILER_CRASHED || code == v1::NOT_CACHED);
}

// Returns the flight to join after `flight`, whose result came from other files than this caller's.
// Callers that have the same files meet in the new flight, and the rest run in parallel flights.
std::string next_flight(const std::string& flight, const Manifest& theirs, Step& step) {
  const Manifest ours = step.inputs().refreshed(theirs);
  KeyFields fields = {{"after", step.key()}};
  for (const LookUp& look_up : ours) fields.emplace_back("file", look_up.sha256);
  // Files can differ in more than their content. The same flight would then never end.
  if (key_of(fields) == flight) fields[0].second = flight;
  return key_of(fields);
}

// Runs the step. If it has nothing to store, tells the callers that wait on other replicas.
Outcome run_under_lease(Step& step, const Waiters& waiters, SharedTier& fleet) try {
  return step.run(waiters);
} catch (const Refusal& refusal) {
  if (refusal.error().code() == v1::NOT_CACHED) fleet.post_empty_result(step.key());
  throw;
}

SharedEntry store_with_history(Cache& cache, const Step& step, Outcome outcome,
                               SharedTier::Lease lease) {
  std::optional<Description> description;
  // A trial is no compile of the user's, so no miss should be compared with it.
  if (!step.is_trial() && outcome.reuse == Outcome::Reuse::kStore)
    description = step.describe(outcome);
  if (description && description->name != outcome.name) outcome.history_name = description->name;
  SharedEntry entry = cache.store(step.key(), std::move(outcome), std::move(lease));
  if (description) {
    add_to_history(cache, *entry, entry->outcome.name_in_history(),
                   compact_fields(description->fields), entry->outcome.writer);
  }
  return entry;
}

}  // namespace

Found Pipeline::get(Step& step, const Waiters& caller, Semaphore& turns,
                    const RequestInfo& request) {
  // Only a flight's leader asks the shared tier, so that it is asked once.
  if (Found found = cache_.find(step.key(), step.inputs(), Reach::kDisk)) return found;
  for (std::string flight = step.key();;) {
    caller.throw_if_abandoned();
    Flights::Member member(flights_, flight, caller);
    if (!member.leads()) {
      const SharedEntry entry = member.wait(request.while_waiting);
      if (entry && step.inputs().matches(entry->outcome.manifest)) return {entry, v1::JOINED};
      if (entry) flight = next_flight(flight, entry->outcome.manifest, step);
      continue;
    }
    // The key has an entry, for other files. Callers with our files have then moved on from this
    // flight, so we follow them.
    const auto known = cache_.newest_manifest(step.key(), Reach::kMemory);
    if (known && flight == step.key()) {
      flight = next_flight(flight, *known, step);
      continue;
    }
    try {
      Found found = lead(step, member, turns, request);
      if (found.entry->outcome.reuse != Outcome::Reuse::kPrivate) member.succeed(found.entry);
      return found;
    } catch (const Refusal& refusal) {
      if (applies_to_all_waiters(refusal.error(), step)) member.fail(refusal.error());
      throw;
    }
  }
}

Found Pipeline::lead(Step& step, const Waiters& waiters, Semaphore& turns,
                     const RequestInfo& request) {
  SharedTier& fleet = cache_.shared();
  // The fleet's notice of an empty result, as it was when this request began to wait.
  std::optional<std::string> old_notice;
  for (const Clock::time_point start = Clock::now();;) {
    SharedTier::Budget budget = fleet.budget();
    if (Found found = cache_.find(step.key(), step.inputs(), budget)) return found;
    const Seconds waited = Clock::now() - start;
    const bool may_wait = waited.count() <= limits_.compile_seconds;
    const bool must_wait =
        may_wait && fleet.is_leased_elsewhere(step.key(), request.holder, budget);
    // A holder posts its notice before it gives up the lease, so the notice is read second.
    if (!step.needs_slot() && (must_wait || old_notice)) {
      const std::string notice = fleet.empty_result_notice(step.key(), budget);
      if (!old_notice) old_notice = notice;
      if (!notice.empty() && notice != *old_notice)
        throw Refusal(v1::NOT_CACHED, "the holder on another replica had nothing to store");
    }
    if (must_wait) {
      std::this_thread::sleep_for(std::clamp<Seconds>(waited / 8, Waiters::kPoll, Seconds(0.2)));
      request.while_waiting();
      waiters.throw_if_abandoned();
      continue;
    }
    // The slot comes first: a lease that waited in this queue would hold up the whole fleet.
    const Semaphore::Hold turn(turns, 1);
    std::optional<Scheduler::Slot> slot;
    if (const Clock::time_point queued = Clock::now(); step.needs_slot()) {
      slot.emplace(scheduler_, waiters);
      counters_.queue_time.add(seconds_since(queued));
    }
    SharedTier::Lease lease = fleet.try_lease(step.key(), request.holder, budget);
    if (!lease && may_wait) continue;
    // The lease's last holder stored its entry before letting go.
    if (Found found = cache_.find(step.key(), step.inputs(), budget)) return found;
    Outcome outcome = run_under_lease(step, waiters, fleet);
    slot.reset();
    outcome.tool = step.tool().name();
    outcome.writer = request.writer;
    if (step.is_trial()) {
      ++counters_.trials;
    } else if (step.counts(outcome)) {
      step.tool().counters().count_run(outcome.failed(), outcome.seconds);
    }
    return {store_with_history(cache_, step, std::move(outcome), std::move(lease)), v1::COMPILED};
  }
}

}  // namespace kiln
