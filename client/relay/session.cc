#include "client/relay/session.h"

#include "client/console/print.h"
#include "common/base/text.h"

namespace kiln::cli {

std::string DaemonBuild::id(Client& client, bool again) {
  const MutexLock lock(mutex_);
  if (refusal_.empty() && (again || id_.empty())) {
    try {
      id_ = adopt_(client);
    } catch (const Refusal& refusal) {
      refusal_ = refusal.what();
    } catch (const ServiceError& problem) {
      // These may pass.
      if (has(std::array{StatusCode::kUnavailable, StatusCode::kDeadlineExceeded,
                         StatusCode::kResourceExhausted},
              problem.code())) {
        throw;
      }
      refusal_ = problem.what();
    }
  }
  if (!refusal_.empty()) throw std::runtime_error(refusal_);
  return id_;
}

Client& Session::client() {
  const MutexLock lock(mutex_);
  if (Clock::now() < unreachable_until_) throw std::runtime_error(unreachable_because_);
  if (!client_) client_.emplace(common_.client);
  return *client_;
}

void Session::call(const std::function<void(Client&)>& work) {
  try {
    work(client());
  } catch (const ServiceError& problem) {
    if (problem.code() == StatusCode::kUnavailable) {
      const MutexLock lock(mutex_);
      unreachable_until_ = Clock::now() + std::chrono::seconds(30);
      if (unreachable_because_.empty()) unreachable_because_ = problem.what();
      throw std::runtime_error(unreachable_because_);
    }
    throw;
  }
}

v1::TargetResult Session::ask(
    DaemonBuild& build,
    const std::function<v1::CompileResponse(Client&, const std::string&)>& send) {
  v1::CompileResponse response;
  call([&](Client& daemon) {
    response = send(daemon, build.id(daemon));
    // The daemon has been started anew.
    if (response.results().at(0).error().code() == v1::UNKNOWN_TOOLCHAIN && daemon.is_per_user())
      response = send(daemon, build.id(daemon, true));
  });
  return std::move(response.mutable_results()->at(0));
}

void Session::record(const std::function<void()>& save) {
  try {
    if (!flags_.record.empty()) save();
  } catch (const std::runtime_error& problem) {
    if (!tally_.recording_failed.exchange(true))
      print_error("kiln: the recording is incomplete: " + printable(problem.what()));
  }
}

bool Session::settle(const std::string& name, const char* library, const Comparison& comparison) {
  if (!comparison.differing.empty()) {
    ++tally_.differences;
    print_error(fmt::format("kiln: --verify: {} differs from the real {}'s in its {}; {}",
                            printable(name), library, join(comparison.differing, ", "),
                            evict(comparison.artifact_id)));
    return false;
  }
  if (!comparison.why_not_compared.empty()) {
    ++tally_.not_compared;
    say_once(fmt::format("kiln: --verify: {} could not be compared: {}", printable(name),
                         printable(comparison.why_not_compared)));
    return false;
  }
  ++tally_.verified;
  return true;
}

std::string Session::evict(const std::string& artifact_id) {
  if (artifact_id.empty()) return "it is not in the cache";
  v1::PruneCacheRequest request;
  request.add_ids(artifact_id);
  try {
    client().prune_cache(request, common_.call);
    return "it has been evicted";
  } catch (const std::runtime_error& problem) {
    return fmt::format("it was not evicted ({}): have the operator run `kiln cache prune --id {}`",
                       printable(problem.what()), printable(artifact_id));
  }
}

void Session::say_once(const std::string& line) {
  constexpr size_t kMaxLines = 10;
  const MutexLock lock(mutex_);
  if (said_.size() < kMaxLines && said_.insert(line).second) print_error(line);
}

void check_not_replaced(const fs::path& library, std::string_view headers) {
  if (!MappedFile(library).bytes().starts_with(headers))
    throw std::runtime_error(library.string() + " has been replaced since the program loaded it");
}

}  // namespace kiln::cli
