#include <malloc.h>

#include <csignal>
#include <cstdio>

#include "common/base/text.h"
#include "common/config/grpc_tuning.h"
#include "common/config/per_user.h"
#include "common/config/per_user_settings.h"
#include "common/config/version.h"
#include "server/api/metrics.h"
#include "server/api/rpc_server.h"
#include "server/cache/location.h"
#include "server/daemon/flags.h"
#include "server/daemon/lifecycle.h"

namespace kiln {
namespace {

// Blocked before any thread starts, so that only wait_for_stop takes them.
sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed connection and a file-size limit are errors to handle, not reasons to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  return signals;
}

// By default, glibc learns to keep freed blocks of up to 32 MiB, in each of its many arenas. The
// copies of one large binary would then add up over the threads that have sent it.
void return_large_blocks_at_once() {
  // gRPC serialises a message into blocks of 1 MiB.
  constexpr int kLargeBlockBytes = 1'000'000;
  ::mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kLargeBlockBytes);
}

std::string wait_for_stop(const sigset_t& signals, const RpcServer::Listeners& listeners,
                          const Calls& calls, Seconds idle_exit) {
  const timespec tick{.tv_nsec = 250'000'000};
  while (idle_exit == Seconds(0) || calls.idle_time() < idle_exit) {
    if (::sigtimedwait(&signals, nullptr, &tick) > 0) return "asked to";
    if (std::ranges::all_of(listeners, &Listener::lost)) return "no client can reach it";
  }
  return "idle";
}

void load_toolchains(const Settings& settings, Service& service) {
  for (const std::string& path : settings.nvrtc) service.adopt("nvrtc", path);
  for (const std::string& path : settings.nvjitlink) service.tools().nvjitlink.prefer(path);
  for (const std::string& path : settings.nvfatbin) service.tools().nvfatbin.prefer(path);
  if (!settings.nvrtc.empty()) return;
  try {
    service.tools().nvrtc.toolchains().add_default();
  } catch (const std::runtime_error& problem) {
    // A daemon that a client started can still adopt that client's NVRTC.
    if (!settings.per_user || !settings.detach) throw;
    log::warn("there is no default toolchain", {{"reason", problem.what()}});
  }
}

void serve(Settings& settings, const DescribeSettings& describe_settings) {
  std::optional<Background> background;
  if (settings.detach) background.emplace();
  const sigset_t signals = block_stop_signals();
  fit_to_process_limits();
  const bool started_by_client = !settings.client_digest.empty();
  if (settings.per_user) {
    remove_old_per_user_files();
    const fs::path socket =
        per_user_socket(started_by_client ? settings.client_digest : settings_digest());
    settings.listen = {"unix:" + socket.string()};
    if (settings.detach && settings.log.file.empty()) settings.log.file = log_file_of(socket);
  }
  if (settings.detach && settings.log.file.empty())
    settings.log.file = runtime_folder() / fmt::format("{}.log", version());
  log::configure(settings.log);

  RpcServer::Listeners listeners;
  for (const std::string& address : settings.listen) {
    if (listeners.emplace_back(Listener::claim(address, settings.socket_mode))) continue;
    // Another client with the same settings was first.
    if (started_by_client) return;
    throw std::runtime_error("another daemon is listening on " + address);
  }

  place_cache(settings.service.cache);
  settings.service.nvrtc.pch_folder = pch_folder(settings.service.cache);
  settings.in_force = describe_settings();
  Service service(settings.service);
  load_toolchains(settings, service);
  for (Tool* tool : service.tools().own()) {
    if (tool->builds().empty())
      log::info("a tool is missing; requests that need it are refused", {{"tool", tool->name()}});
  }

  Calls calls(settings.calls, service.counters());
  std::optional<MetricsServer> metrics;
  if (!settings.metrics.empty()) metrics.emplace(settings.metrics, service, calls);
  const RpcServer server(settings, listeners, service, calls);
  log::info("ready", {{"version", version()},
                      {"workers", std::to_string(settings.service.workers), true},
                      {"cache", settings.service.cache.file.native()}});
  if (background) background->ready();
  log::info("stopping", {{"reason", wait_for_stop(signals, listeners, calls, settings.idle_exit)}});
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  kiln::turn_off_deadlock_detection();
  kiln::return_large_blocks_at_once();
  kiln::Settings settings;
  try {
    kiln::serve(settings, kiln::parse_settings(argc, argv, settings));
    return 0;
  } catch (const std::exception& problem) {
    kiln::log::error("cannot start", {{"reason", problem.what()}});
    if (!settings.log.file.empty()) std::fprintf(stderr, "kilnd: %s\n", problem.what());
    return 1;
  }
}
