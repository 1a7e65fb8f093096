#include "client/relay/session.h"

#include "client/console/print.h"

namespace kiln::cli {

Client& Session::client() {
  const MutexLock lock(mutex_);
  if (Clock::now() < unreachable_until_)
    throw ServiceError(StatusCode::kUnavailable, unreachable_because_);
  if (!client_) client_.emplace(common_.client);
  return *client_;
}

ServiceError Session::noted(const ServiceError& problem) {
  if (problem.code() != StatusCode::kUnavailable) return problem;
  const MutexLock lock(mutex_);
  // A call that was not even tried must not put off the next try.
  if (Clock::now() >= unreachable_until_)
    unreachable_until_ = Clock::now() + std::chrono::seconds(30);
  // The first wording is kept, so that the user gets only one line.
  if (unreachable_because_.empty()) unreachable_because_ = problem.what();
  return {StatusCode::kUnavailable, unreachable_because_};
}

// It bypasses call_daemon, since a failed report must not keep the next compile from the daemon.
void Session::send_report(const v1::ReportMissesRequest& request) {
  // `kiln run` waits for the last report before it ends.
  constexpr Seconds kReportTimeout{1};
  client().report_misses(request, {.timeout = kReportTimeout});
}

void Session::log(const Event& event) {
  if (!events_.add(event)) has_lost_events_ = true;
}

void Session::record(const std::function<void()>& save) {
  try {
    if (!flags_.record.empty()) save();
  } catch (const std::runtime_error& problem) {
    if (has_recording_failed_.exchange(true)) return;
    print_error("kiln: the recording is incomplete: " + printable(problem.what()));
    Event event;
    event.set_recording_failed(true);
    log(event);
  }
}

void Session::say_once(const std::string& line) {
  constexpr size_t kMaxLines = 10;
  const MutexLock lock(mutex_);
  if (said_.size() > kMaxLines || !said_.insert(line).second) return;
  print_error(said_.size() > kMaxLines
                  ? "kiln: further warnings are hidden; --summary has all causes"
                  : line);
}

bool Session::is_first_hit(const std::string& key) {
  const MutexLock lock(mutex_);
  return hit_keys_.insert(key).second;
}

}  // namespace kiln::cli
