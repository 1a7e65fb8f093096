#include "client/relay/library.h"

namespace kiln::cli {

DaemonBuild::DaemonBuild(fs::path library, std::string_view headers, Adopt adopt)
    : library_(std::move(library)), adopt_(adopt) {
  if (!MappedFile(library_).bytes().starts_with(headers))
    throw std::runtime_error(library_.string() + " has been replaced since the program loaded it");
}

std::string DaemonBuild::id(Client& client, const CallOptions& options, bool again) {
  const MutexLock lock(mutex_);
  if (refusal_.empty() && (again || id_.empty())) {
    try {
      id_ = (client.*adopt_)(library_, options);
    } catch (const Refusal& refusal) {
      refusal_ = refusal.what();
    } catch (const ServiceError& problem) {
      // These troubles may pass, so the next compile asks again.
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

v1::TargetResult DaemonBuild::ask(
    Session& session, const std::function<v1::CompileResponse(Client&, const std::string&)>& send) {
  return session.call_daemon([&](Client& daemon) {
    v1::CompileResponse response = send(daemon, id(daemon, session.common().call, false));
    // The daemon has restarted, and no longer knows the id.
    if (response.results().at(0).error().code() == v1::UNKNOWN_TOOLCHAIN && daemon.is_per_user())
      response = send(daemon, id(daemon, session.common().call, true));
    return std::move(response.mutable_results()->at(0));
  });
}

}  // namespace kiln::cli
