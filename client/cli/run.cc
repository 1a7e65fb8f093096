// `kiln run`: starts a program with the drop-in preloaded, and stays to relay its compiles.
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "client/cli/nvrtc_choice.h"
#include "client/cli/nvrtc_relay.h"
#include "client/cli/recording.h"
#include "client/cli/report.h"
#include "client/nvrtc/relay_protocol.h"
#include "common/base/process.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

// Blocked before any thread starts, so that only wait_and_forward takes them.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE})
    sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  return signals;
}

// Returns the status as a shell would.
int wait_and_forward(pid_t child, const sigset_t& signals) {
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = ::sigwaitinfo(&signals, &info);
    // What the terminal sends has reached the child already.
    if (signal > 0 && signal != SIGCHLD && signal != SIGPIPE && info.si_code != SI_KERNEL)
      ::kill(child, signal);
  }
  constexpr int kSignalled = 128;
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
}

// Threads are left running when the command ends, so they share this.
struct Listener {
  std::shared_ptr<NvrtcRelay> relay;
  Fd socket;
  std::atomic<int> idle_threads = 0;
};

// Each thread serves what it accepts, since waking another can take longer than a hit does.
void add_relay_thread(const std::shared_ptr<Listener>& listener) {
  ++listener->idle_threads;
  std::thread([listener] {
    while (true) {
      Fd connection(::accept4(listener->socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!connection) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        continue;
      }
      if (--listener->idle_threads == 0) add_relay_thread(listener);
      listener->relay->serve(connection.get());
      connection.close();
      ++listener->idle_threads;
      // A program that is starting up asks for one kernel after another.
      wire::comes_within(listener->socket.get(), std::chrono::milliseconds(5));
    }
  }).detach();
}

std::vector<std::string> environment_with_drop_in(const NvrtcInstallation& nvrtc,
                                                  const fs::path& drop_in, const fs::path& socket) {
  const std::string preloaded = environment("LD_PRELOAD");
  const std::pair<std::string, std::string> variables[] = {
      {"LD_PRELOAD", preloaded + (preloaded.empty() ? "" : ":") + drop_in.string()},
      {dropin::kRelayVariable, socket},
      {dropin::kRealLibraryVariable, nvrtc.library},
      {dropin::kBuiltinsVariable, nvrtc.builtins}};
  std::vector<std::string> prefixes;
  for (const auto& [name, value] : variables) prefixes.push_back(name + "=");
  std::vector<std::string> all = environment_without(prefixes);
  for (const auto& [name, value] : variables) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

NvrtcInstallation choose_nvrtc(const Common& common, const RunFlags& flags) {
  NvrtcInstallation nvrtc =
      common.nvrtc.empty() ? nvrtc_for(flags.command) : inspect_nvrtc(common.nvrtc);
  const std::string choice = fmt::format("{} (build {})", nvrtc.library.string(), nvrtc.id);
  if (flags.command.empty()) print(choice);
  if (flags.print_nvrtc && !flags.command.empty()) print_error("kiln: using " + choice);
  return nvrtc;
}

int conclude(const Common& common, const RunFlags& flags, const NvrtcRelay::Tally& tally,
             int status) {
  if (common.json) {
    print_error(
        fmt::format(R"({{"compiles": {}, "hits": {}, "fall_backs": {}, "saved_seconds": {:.3f}}})",
                    tally.compiles, tally.hits, tally.fall_backs, tally.saved_seconds));
  } else if (flags.summary) {
    print_error(fmt::format("kiln: {} compiles, {} hits, {} fall-backs, {:.1f} s saved",
                            tally.compiles, tally.hits, tally.fall_backs, tally.saved_seconds));
  }
  const bool missed = tally.compiles + tally.fall_backs > 0;
  if (flags.require_hit && (missed || tally.hits == 0)) {
    print_error(missed
                    ? fmt::format("kiln: --require-hit: there were {} compiles and {} fall-backs",
                                  tally.compiles, tally.fall_backs)
                    : "kiln: --require-hit: no NVRTC compile was intercepted");
    return status != 0 ? status : kRefused;
  }
  if (!flags.record.empty() && tally.compiles + tally.hits == 0) {
    print_error("kiln: nothing was recorded");
  } else if (!flags.record.empty() && tally.fall_backs > 0) {
    print_error("kiln: what fell back to the real NVRTC is not in the recording");
  }
  return status == 0 && tally.recording_failed ? kUsage : status;
}

}  // namespace

int run(const Common& common, const RunFlags& flags) {
  if (flags.command.empty() && !flags.print_nvrtc)
    throw UsageError("say what to run: kiln run -- python train.py");
  if (flags.command.empty()) return choose_nvrtc(common, flags), kDone;
  if (!flags.record.empty()) Recorder::prepare(flags.record);

  const sigset_t signals = block_signals();
  Command command{flags.command, environment_without({})};
  std::optional<ScopedPath> scratch;
  std::shared_ptr<NvrtcRelay> relay;
  try {
    const NvrtcInstallation nvrtc = choose_nvrtc(common, flags);
    const fs::path socket = scratch.emplace(make_private_folder()).path() / "relay.sock";
    const fs::path drop_in = stage_drop_in(nvrtc, scratch->path());
    relay = std::make_shared<NvrtcRelay>(common, nvrtc, flags.record);
    add_relay_thread(std::shared_ptr<Listener>(new Listener{relay, wire::listen_on(socket)}));
    command.environment = environment_with_drop_in(nvrtc, drop_in, socket);
  } catch (const std::runtime_error& problem) {
    print_error(fmt::format("kiln: running without Kiln: {}", problem.what()));
  }

  pid_t child = -1;
  try {
    child = spawn(command);
  } catch (const std::system_error& problem) {
    print_error(fmt::format("kiln: {}", problem.what()));
    return problem.code() == std::errc::no_such_file_or_directory ? 127 : 126;
  }
  if (relay) std::thread([relay] { relay->get_ready(); }).detach();
  const int status = wait_and_forward(child, signals);
  return conclude(common, flags, relay ? relay->tally() : NvrtcRelay::Tally{}, status);
}

}  // namespace kiln::cli
