#include "client/relay/call.h"

#include "client/console/print.h"
#include "client/relay/process_watch.h"

namespace kiln::cli {
namespace {

constexpr size_t kMaxNameBytes = 200;
constexpr size_t kMaxDetailBytes = 1000;
// How long to wait for the reason for a miss. `kiln run` waits for that answer before it exits, so
// the timeout is shorter if only the metrics need the answer.
constexpr Seconds kExplainTimeout{5};
constexpr Seconds kExplainTimeoutForMetrics{1};

}  // namespace

Call::Call(Session& session, const Tool& tool, pid_t process, std::stop_token stop)
    : session_(session), tool_(tool), options_(session.common().call) {
  options_.stop = std::move(stop);
  event_.set_tool(tool.name);
  event_.set_pid(process);
  event_.set_start(session.seconds_since_start());
  if (!session.flags().trace.empty()) event_.set_program(valid_utf8(program_of(process)));
}

Call::~Call() {
  session_.progress().end(this);
  if (event_.outcome() == Event::NONE) return;
  if (has_fallen_back() || event_.outcome() == Event::INTERRUPTED)
    event_.set_seconds(session_.seconds_since_start() - event_.start());
  if (event_.outcome() == Event::INTERRUPTED) set_reason(v1::Miss::INTERRUPTED);
  if (event_.outcome() == Event::COMPILED && question_) explain_miss();
  session_.log(event_);
  session_.report(event_);
}

void Call::set_name(std::string_view name, bool auxiliary) {
  event_.set_name(valid_utf8(shortened(name, kMaxNameBytes)));
  event_.set_auxiliary(auxiliary);
}

void Call::begin_waiting(const std::string& holder) {
  has_waited_ = true;
  event_.set_outcome(Event::INTERRUPTED);
  session_.progress().begin(
      this, fmt::format("{} waits for {}, which is compiling {}", tool_.label, holder, name()));
}

void Call::begin_compiling() {
  compile_start_ = Clock::now();
  if (std::exchange(has_waited_, false))
    event_.set_waited(session_.seconds_since_start() - event_.start());
  if (!has_fallen_back()) event_.set_outcome(Event::INTERRUPTED);
  session_.progress().begin(this, fmt::format("{} is compiling {}", tool_.label,
                                              name().empty() ? "a " + tool_.unit : name()));
}

double Call::compile_seconds() const { return compile_start_ ? seconds_since(*compile_start_) : 0; }

void Call::end_as(Event::Outcome outcome) {
  event_.set_outcome(outcome);
  event_.set_seconds(session_.seconds_since_start() - event_.start());
  event_.clear_saved_seconds();
  if (std::exchange(has_waited_, false)) event_.set_waited(event_.seconds());
  session_.progress().end(this);
}

void Call::hit(double seconds_when_compiled) {
  end_as(Event::HIT);
  // The hit's own time, and any wait for another caller's compile, were not saved.
  event_.set_saved_seconds(std::max(0.0, seconds_when_compiled - event_.seconds()));
}

void Call::answered_by_daemon(const v1::TargetResult& result, const std::string& entry_id) {
  has_waited_ = result.origin() == v1::JOINED;
  if (result.origin() != v1::COMPILED) return hit(result.artifact().compile_seconds());
  warn_of_storage(result.storage_warning());
  if (!result.not_cached_reason().empty())
    return compiled(v1::Miss::NOT_STORED, result.not_cached_reason());
  v1::ExplainMissRequest question;
  question.set_entry_id(entry_id);
  // An earlier request of the same link may have done the work.
  const double elapsed = session_.seconds_since_start() - event_.start();
  compiled(std::move(question), std::max(0.0, result.artifact().compile_seconds() - elapsed));
}

void Call::compiled(v1::ExplainMissRequest question, double seconds) {
  event_.set_start(std::max(0.0, event_.start() - seconds));
  end_as(Event::COMPILED);
  question_ = std::move(question);
}

void Call::compiled(v1::Miss::Reason reason, std::string_view detail) {
  end_as(Event::COMPILED);
  set_reason(reason, detail);
}

void Call::set_reason(v1::Miss::Reason reason, std::string_view detail) {
  event_.mutable_miss()->set_reason(reason);
  event_.set_detail(valid_utf8(shortened(replace_all(detail, "\n", " "), kMaxDetailBytes)));
}

void Call::fall_back(v1::Miss::Reason reason, std::string_view detail) {
  end_as(Event::FELL_BACK);
  set_reason(reason, detail);
  begin_compiling();
  // The user who has asked for the compiler to run needs no line about it.
  if (reason == v1::Miss::SWITCHED_OFF) return;
  session_.say_once(
      fmt::format("kiln: {} compiles by itself: {}", tool_.label, printable(event_.detail())));
}

void Call::fall_back(const std::exception& problem) {
  // If the failure came because the process has gone, the call stays interrupted.
  if (options_.stop.stop_requested()) return;
  const bool is_daemons = dynamic_cast<const ServiceError*>(&problem) != nullptr;
  fall_back(is_daemons ? v1::Miss::SERVICE_FAILED : v1::Miss::UNSUPPORTED, problem.what());
}

void Call::warn_of_storage(const std::string& warning) {
  if (!warning.empty()) session_.say_once("kiln: " + printable(warning));
}

void Call::explain_miss() {
  // The daemon needs the fields of a caller-made entry to explain later misses, whichever caller
  // has those misses.
  const bool is_for_metrics = !session_.keeps_events() && !question_->has_key();
  const Seconds timeout = is_for_metrics ? kExplainTimeoutForMetrics : kExplainTimeout;
  question_->set_job_seconds(session_.seconds_since_start());
  try {
    session_.call_daemon([&](Client& daemon) {
      const v1::ExplainMissResponse answer = daemon.explain_miss(*question_, {.timeout = timeout});
      warn_of_storage(answer.storage_warning());
      if (!answer.name().empty()) event_.set_name(answer.name());
      // That a result was not stored matters less than an input that has changed.
      const bool outweighs =
          event_.miss().reason() == v1::Miss::NOT_STORED && !answer.miss().changed().empty();
      if (!event_.has_miss() || outweighs) *event_.mutable_miss() = answer.miss();
    });
  } catch (const std::exception& problem) {
    if (!event_.has_miss()) set_reason(v1::Miss::UNKNOWN, problem.what());
  }
}

bool Call::report_comparison(const Comparison& comparison) {
  // The compiler has run, so no time was saved.
  event_.clear_saved_seconds();
  if (!comparison.differing.empty()) {
    event_.set_verdict(Event::DIFFERENT);
    print_error(fmt::format(
        "kiln: --verify: {} differs from the real {}'s in its {}; {}", printable(name()),
        tool_.label, printable(join(comparison.differing, ", ")), evict(comparison.entry_id)));
  } else if (!comparison.why_not_compared.empty()) {
    event_.set_verdict(Event::NOT_COMPARED);
    event_.set_why_not_compared(valid_utf8(comparison.why_not_compared));
  } else {
    event_.set_verdict(Event::EQUAL);
  }
  return event_.verdict() == Event::EQUAL;
}

std::string Call::evict(const std::string& entry_id) {
  if (entry_id.empty()) return "it is not in the cache";
  v1::PruneCacheRequest request;
  request.add_ids(entry_id);
  try {
    session_.call_daemon(
        [&](Client& daemon) { daemon.prune_cache(request, session_.common().call); });
    return "it has been evicted";
  } catch (const ServiceError& problem) {
    // Another process may have evicted it first.
    if (problem.code() == StatusCode::kInvalidArgument) return "it is no longer in the cache";
    return fmt::format("it was not evicted ({}): have the operator run `kiln cache prune --id {}`",
                       printable(problem.what()), printable(entry_id));
  }
}

}  // namespace kiln::cli
