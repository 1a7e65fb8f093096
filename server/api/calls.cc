#include "server/api/calls.h"

#include "common/base/check.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/launch/verdicts.h"
#include "server/support/log.h"

namespace kiln {
namespace {

constexpr size_t kLongestDetail = 400;

}  // namespace

void CallSummary::add(const v1::CompileRequest& request, const v1::CompileResponse& response) {
  if (detail.empty()) detail = request.program().name().substr(0, kLongestDetail);
  add(response);
  // A wrong guess at the files is no refusal: the caller asks again with them.
  if (request.has_offered_files() && !response.results().empty() &&
      response.results(0).error().code() == v1::NOT_CACHED)
    refused = false;
}

void CallSummary::add(const v1::CompileResponse& response) {
  for (const v1::TargetResult& result : response.results()) add(result);
  if (response.has_fatbin()) add(response.fatbin());
}

void CallSummary::add(const v1::TargetResult& result) {
  const v1::Error* error = error_of(result);
  refused = refused || error != nullptr;
  if (detail.size() > kLongestDetail) return;
  detail.append(detail.empty() ? "" : " ").append(result.target(), 0, kLongestDetail).append(":");
  detail += error ? v1::ErrorCode_Name(error->code()) : v1::Origin_Name(result.origin());
}

CallStatus status_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const ServiceError& problem) {
    return {problem.code(), problem.what()};
  } catch (const std::exception& problem) {
    return {StatusCode::kInternal, problem.what()};
  }
}

Calls::Calls(uint64_t max_at_once, Counters& counters)
    : max_at_once_(max_at_once),
      counters_(counters),
      id_prefix_(random_name().substr(0, 8) + "-") {}

void Calls::admit() const {
  if (draining_) throw ServiceError(StatusCode::kUnavailable, "the daemon is stopping");
}

void Calls::take_slot(const std::string& connection) {
  const MutexLock lock(mutex_);
  if (running_ >= max_at_once_) {
    throw ServiceError(StatusCode::kResourceExhausted,
                       fmt::format("{} calls are in progress, which is the daemon's limit; try "
                                   "again later, or raise the daemon's --max-calls",
                                   max_at_once_));
  }
  // A connection leaves as many slots free as it holds, so a few cannot shut out all the others.
  uint64_t& own = running_by_connection_[connection];
  if (own >= max_at_once_ - running_) {
    throw ServiceError(
        StatusCode::kResourceExhausted,
        fmt::format("this connection has {} calls in progress, which is its share of "
                    "the daemon's --max-calls; make fewer calls at once, or raise that limit",
                    own));
  }
  ++own;
  ++running_;
}

void Calls::free_slot(const std::string& connection) {
  const MutexLock lock(mutex_);
  const auto own = running_by_connection_.find(connection);
  KILN_CHECK(own != running_by_connection_.end());
  if (--own->second == 0) running_by_connection_.erase(own);
  --running_;
}

void Calls::run_on_thread(const std::string& connection, std::function<void()> work,
                          std::function<void(const CallStatus&)> done) {
  CallStatus refused = status_of([&] { take_slot(connection); });
  if (refused.code != StatusCode::kOk) return done(refused);
  refused = status_of([&] {
    std::thread([this, connection, work = std::move(work), done] {
      const CallStatus status = status_of(work);
      last_call_ = Clock::now();
      free_slot(connection);
      done(status);
    }).detach();
  });
  if (refused.code == StatusCode::kOk) return;
  free_slot(connection);
  done(refused);
}

void Calls::record(std::string_view method, Clock::time_point start, const CallStatus& status,
                   const CallSummary& summary) {
  const Clock::time_point now = Clock::now();
  last_call_ = now;
  const bool ok = status.code == StatusCode::kOk;
  const std::string outcome = !ok               ? lower(status_name(status.code))
                              : summary.refused ? "refused"
                                                : "ok";
  {
    const MutexLock lock(mutex_);
    ++outcomes_[{method, outcome}];
  }
  const int64_t microseconds = (now - start) / std::chrono::microseconds(1);
  (status.code == StatusCode::kInternal ? log::error : log::info)(
      "request", {{"request_id", id_prefix_ + std::to_string(++counters_.requests)},
                  {"method", method},
                  {"outcome", outcome},
                  {"ms", fmt::format("{}.{:03}", microseconds / 1000, microseconds % 1000), true},
                  {"detail", ok ? summary.detail : status.message.substr(0, kLongestDetail)}});
}

bool Calls::drain(Seconds timeout) {
  draining_ = true;
  for (const Clock::time_point start = Clock::now(); running_ > 0;) {
    if (Clock::now() - start > timeout) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

Seconds Calls::idle_time() const {
  return running_ > 0 ? Seconds(0) : Seconds(Clock::now() - last_call_.load());
}

Calls::Outcomes Calls::outcomes() {
  const MutexLock lock(mutex_);
  return outcomes_;
}

}  // namespace kiln
