// `kiln run`: starts a program with the drop-in preloaded, and a relay for its compiles.
#include <sys/wait.h>

#include "client/cli/report.h"
#include "client/relay/listener.h"
#include "client/run/preload.h"
#include "client/tools/nvrtc/choice.h"
#include "client/warm/recording.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

// For --print-nvrtc, when no compile has shown it.
void print_unused_nvrtc(const RunFlags& flags, const std::optional<NvrtcInstallation>& named) {
  try {
    print_error(named ? "kiln: using " + nvrtc_label(*named)
                      : "kiln: no NVRTC was served; the program's environment has " +
                            nvrtc_label(likely_nvrtc(flags.command)));
  } catch (const std::runtime_error& problem) {
    print_error("kiln: " + printable(problem.what()));
  }
}

void print_tally(const Common& common, const RunFlags& flags, const Tally& tally) {
  const auto with_counts = [&](const char* pattern) {
    return fmt::format(fmt::runtime(pattern), tally.compiles.load(), tally.hits.load(),
                       tally.fall_backs.load(), tally.saved_seconds.load());
  };
  const auto with_verdicts = [&](const char* pattern) {
    return fmt::format(fmt::runtime(pattern), tally.verified.load(), tally.differences.load(),
                       tally.not_compared.load());
  };
  if (common.json) {
    std::string fields =
        with_counts(R"("compiles": {}, "hits": {}, "fall_backs": {}, "saved_seconds": {:.3f})");
    if (flags.verify)
      fields += with_verdicts(R"(, "verified": {}, "differences": {}, "not_compared": {})");
    print_error("{" + fields + "}");
    return;
  }
  if (flags.summary)
    print_error(with_counts("kiln: {} compiles, {} hits, {} fall-backs, {:.1f} s saved"));
  if (flags.verify)
    print_error(with_verdicts("kiln: --verify: {} equal, {} different, {} not compared"));
}

// Says what the flags asked for and did not get. Returns the status for a program that succeeded.
int judge(const RunFlags& flags, const Tally& tally) {
  const bool missed = tally.compiles + tally.fall_backs > 0;
  if (flags.require_hit && (missed || tally.hits == 0)) {
    print_error(missed
                    ? fmt::format("kiln: --require-hit: there were {} compiles and {} fall-backs",
                                  tally.compiles.load(), tally.fall_backs.load())
                    : "kiln: --require-hit: no NVRTC compile was intercepted");
    return kRefused;
  }
  if (!flags.record.empty() && tally.compiles + tally.hits == 0) {
    print_error("kiln: nothing was recorded");
  } else if (!flags.record.empty() && tally.fall_backs > 0) {
    print_error("kiln: what fell back to the real NVRTC is not in the recording");
  }
  if (tally.differences > 0) return kRefused;
  return tally.recording_failed ? kUsage : kDone;
}

// Returns a wait status, having removed all that it made.
int run_to_end(const Common& common, const RunFlags& flags) {
  Supervisor supervisor;
  Command command{flags.command, environment_without({})};
  std::optional<NvrtcInstallation> named;
  std::optional<ScopedPath> scratch;
  std::optional<RelayProcess> relay;
  try {
    if (!common.nvrtc.empty()) named = inspect_nvrtc(common.nvrtc);
    const fs::path socket = scratch.emplace(make_private_folder()).path() / "relay.sock";
    std::vector<std::string> variables = environment_with_drop_in(socket, named);
    relay.emplace(common, flags, socket);
    command.environment = std::move(variables);
  } catch (const std::runtime_error& problem) {
    print_error("kiln: running without Kiln: " + printable(problem.what()));
  }

  try {
    supervisor.start(command);
  } catch (const std::system_error& problem) {
    print_error("kiln: " + printable(problem.what()));
    return W_EXITCODE(problem.code() == std::errc::no_such_file_or_directory ? 127 : 126, 0);
  }
  const int status = supervisor.wait();

  const Tally nothing;
  const Tally& tally = relay ? relay->finish() : nothing;
  if (flags.print_nvrtc && !tally.met_nvrtc) print_unused_nvrtc(flags, named);
  const int verdict = judge(flags, tally);
  print_tally(common, flags, tally);
  return status != 0 ? status : W_EXITCODE(verdict, 0);
}

}  // namespace

int run(const Common& common, const RunFlags& flags) {
  if (flags.command.empty()) {
    if (!flags.print_nvrtc) throw UsageError("say what to run: kiln run -- python train.py");
    print(nvrtc_label(common.nvrtc.empty() ? likely_nvrtc({}) : inspect_nvrtc(common.nvrtc)));
    return kDone;
  }
  if (!flags.record.empty()) Recorder::prepare(flags.record);
  const int status = run_to_end(common, flags);
  return WIFSIGNALED(status) ? die_by(WTERMSIG(status)) : WEXITSTATUS(status);
}

}  // namespace kiln::cli
