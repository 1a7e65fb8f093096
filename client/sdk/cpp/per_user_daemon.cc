#include "client/sdk/cpp/per_user_daemon.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/file.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/config/per_user.h"
#include "common/config/per_user_settings.h"
#include "common/ipc/process.h"
#include "common/ipc/wire.h"

namespace kiln {
namespace {

// A daemon that stops gives its calls 25 s, and then its uploads 10 s.
constexpr Seconds kStartOrStopTimeout{60};

// Returns false if the condition did not come true in time.
bool poll_until(Seconds timeout, const std::function<bool()>& condition) {
  for (const Clock::time_point start = Clock::now(); !condition();) {
    if (Clock::now() - start > timeout) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

// Every daemon that a client starts holds a shared lock on this file until it is ready.
Fd open_start_lock(const fs::path& runtime) {
  const fs::path path = runtime / "starting.lock";
  Fd lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) throw_errno("cannot write " + path.string());
  return lock;
}

std::string daemon_program(const std::string& given) {
  for (const fs::path& path : {fs::path(given), own_folder() / "kilnd"}) {
    if (::access(path.c_str(), X_OK) == 0) return path;
  }
  return "kilnd";
}

void stop_daemon_at(const fs::path& socket, const CallOptions& options) {
  std::string problem = "it is still running";
  const auto has_stopped = [&] {
    try {
      if (wire::connect_to(socket)) Client({.server = "unix:" + socket.string()}).shutdown(options);
    } catch (const ServiceError& failure) {
      // It may be stopping already.
      if (failure.code() != StatusCode::kUnavailable) throw;
      problem = failure.what();
    }
    return !has_daemon(socket);
  };
  if (poll_until(options.timeout.value_or(kStartOrStopTimeout), has_stopped)) return;
  throw ServiceError(StatusCode::kDeadlineExceeded,
                     fmt::format("the daemon at {} did not stop: {}", socket.string(), problem));
}

}  // namespace

PerUserDaemon::PerUserDaemon(std::string program)
    : program_(std::move(program)),
      environment_(per_user_environment()),
      settings_digest_(settings_digest()),
      hand_started_socket_(per_user_socket(settings_digest_)) {}

fs::path PerUserDaemon::socket_for(const std::string& digest) const {
  return hand_started_socket_.parent_path() /
         replace_all(hand_started_socket_.filename().native(), settings_digest_, digest);
}

fs::path PerUserDaemon::socket() const {
  return has_daemon(hand_started_socket_) ? hand_started_socket_
                                          : socket_for(with_process_limits(settings_digest_));
}

fs::path PerUserDaemon::start() const {
  // A daemon that was started by hand may not be listening yet, or not any more.
  poll_until(kStartOrStopTimeout, [&] {
    return !has_daemon(hand_started_socket_) || wire::connect_to(hand_started_socket_);
  });
  if (wire::connect_to(hand_started_socket_)) return hand_started_socket_;

  // The limits are read now, because the daemon inherits those that this thread has now.
  const std::string digest = with_process_limits(settings_digest_);
  fs::path path = socket_for(digest);
  if (wire::connect_to(path)) return path;
  std::string problem;
  try {
    // The daemon keeps its standard input until it is ready. So the lock lasts that long even if
    // this process ends first, as a short `kiln run` does.
    const Fd lock = open_start_lock(private_folder(path.parent_path()));
    TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_SH));
    const absl::Cleanup unlock = [&] { ::flock(lock.get(), LOCK_UN); };
    // If several daemons start at once, one of them serves, and the others wait for it and exit.
    const auto [status, errors] =
        run_and_capture({{daemon_program(program_), "--detach", "--client-digest", digest},
                         environment_,
                         {{lock.get(), STDIN_FILENO}}},
                        STDERR_FILENO);
    if (status == 0) return path;
    problem = errors.empty() ? describe_exit(status) : std::string(trim(errors));
  } catch (const std::runtime_error& failure) {
    problem = failure.what();
  }
  throw ServiceError(StatusCode::kUnavailable, "the per-user daemon did not start: " + problem);
}

size_t stop_per_user_daemons(const CallOptions& options) {
  poll_until(options.timeout.value_or(kStartOrStopTimeout), [] {
    return ::flock(open_start_lock(runtime_folder()).get(), LOCK_EX | LOCK_NB) == 0 ||
           errno != EWOULDBLOCK;
  });
  const std::set<fs::path> sockets = live_per_user_sockets();
  // A daemon that does not stop must not keep the others running.
  std::exception_ptr failure;
  for (const fs::path& socket : sockets) {
    try {
      stop_daemon_at(socket, options);
    } catch (const ServiceError&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return sockets.size();
}

}  // namespace kiln
