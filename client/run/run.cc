// `kiln run`: starts a program with the drop-in and the Python hook, and a relay for its compiles.
#include <sys/wait.h>

#include <cmath>

#include "client/console/print.h"
#include "client/console/reports.pb.h"
#include "client/sdk/cpp/endpoint.h"
#include "client/run/explain/explainer.h"
#include "client/relay/listener.h"
#include "client/run/preload.h"
#include "client/tools/nvrtc/choice.h"
#include "client/recording/recording.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/cuda_libraries.h"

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

reports::Run report_of(const RunFlags& flags, const Tally& tally) {
  const auto fill = [](auto& counts, const ToolTally& tool) {
    counts.set_compiles(tool.compiles);
    counts.set_hits(tool.hits);
    counts.set_fall_backs(tool.fall_backs);
    counts.set_saved_seconds(std::round(tool.saved_seconds * 1000) / 1000);
  };
  reports::Run report;
  fill(report, tally.nvrtc);
  fill((*report.mutable_tools())[kNvrtc.tool], tally.nvrtc);
  fill((*report.mutable_tools())[kNvJitLink.tool], tally.nvjitlink);
  for (size_t i = 0; i < kCallerTools.size(); ++i) {
    reports::Run::Tool& counts = (*report.mutable_tools())[std::string(kCallerTools.at(i).tool)];
    fill(counts, tally.callers.at(i));
    counts.set_other_builds(tally.callers.at(i).other_builds);
    counts.set_other_hits(tally.callers.at(i).other_hits);
  }
  if (!flags.verify) return report;
  report.set_verified(tally.verified);
  report.set_differences(tally.differences);
  report.set_not_compared(tally.not_compared);
  return report;
}

void print_counts(const reports::Run& report) {
  const auto line = [](const auto& counts, std::string_view runs) {
    return fmt::format("{} {}, {} hits, {} fall-backs, {:.1f} s saved", counts.compiles(), runs,
                       counts.hits(), counts.fall_backs(), counts.saved_seconds());
  };
  std::vector<std::string> lines;
  const reports::Run::Tool& links = report.tools().at(kNvJitLink.tool);
  if (links.ByteSizeLong() > 0) lines.push_back("nvJitLink: " + line(links, "links"));
  for (const CallerToolName& names : kCallerTools) {
    const reports::Run::Tool& counts = report.tools().at(std::string(names.tool));
    if (counts.ByteSizeLong() == 0) continue;
    std::string text = line(counts, fmt::format("{} compiled", names.unit));
    if (counts.other_builds() + counts.other_hits() > 0) {
      text += fmt::format("; of its other entries, {} built and {} hits", counts.other_builds(),
                          counts.other_hits());
    }
    lines.push_back(fmt::format("{}: {}", names.label, text));
  }
  if (lines.empty() || report.tools().at(kNvrtc.tool).ByteSizeLong() > 0)
    print_error("kiln: " + line(report, "compiles"));
  for (const std::string& each : lines) print_error("kiln: " + each);
}

void print_summary(const RunFlags& flags, const reports::Run& report) {
  if (flags.summary) print_counts(report);
  if (flags.verify) {
    print_error(fmt::format("kiln: --verify: {} equal, {} different, {} not compared",
                            report.verified(), report.differences(), report.not_compared()));
  }
}

reports::Run::Tool sum_of_tools(const reports::Run& report) {
  reports::Run::Tool sum;
  for (const auto& [name, tool] : report.tools()) {
    sum.set_compiles(sum.compiles() + tool.compiles() + tool.other_builds());
    sum.set_hits(sum.hits() + tool.hits() + tool.other_hits());
    sum.set_fall_backs(sum.fall_backs() + tool.fall_backs());
  }
  return sum;
}

// Says what the flags asked for and did not get. Returns the status for a program that succeeded.
int judge(const RunFlags& flags, const reports::Run& report, bool recording_failed) {
  const reports::Run::Tool all = sum_of_tools(report);
  const bool of_all = flags.require_hit == "all";
  const reports::Run::Tool& required = of_all ? all : report.tools().at(kNvrtc.tool);
  const bool missed = required.compiles() + required.fall_backs() > 0;
  if (!flags.require_hit.empty() && (missed || required.hits() == 0)) {
    print_error(missed
                    ? fmt::format("kiln: --require-hit: there were {} compiles and {} fall-backs",
                                  required.compiles(), required.fall_backs())
                : of_all ? "kiln: --require-hit: nothing was intercepted"
                         : "kiln: --require-hit: no NVRTC compile was intercepted");
    return kRefused;
  }
  if (!flags.record.empty() && all.compiles() + all.hits() == 0) {
    print_error("kiln: nothing was recorded");
  } else if (!flags.record.empty() && all.fall_backs() > 0) {
    print_error("kiln: what fell back to the real library is not in the recording");
  }
  if (report.differences() > 0) return kRefused;
  return recording_failed ? kUsage : kDone;
}

// Returns a wait status, having removed all that it made.
int run_to_end(const Common& common, const RunFlags& flags) {
  Supervisor supervisor;
  Command command{flags.command, environment_without({})};
  std::optional<NvrtcInstallation> named;
  std::optional<ScopedPath> scratch;
  std::optional<explaining::Explainer> explainer;
  std::optional<RelayProcess> relay;
  try {
    check_transport_security(common.client);
    if (!common.nvrtc.empty()) named = inspect_nvrtc(common.nvrtc);
    const fs::path socket = scratch.emplace(make_private_folder()).path() / "relay.sock";
    if (flags.explain) explainer.emplace(scratch->path(), flags.command);
    std::vector<std::string> variables = environment_with_hooks(
        flags, socket, named,
        explainer ? explainer->variables() : std::map<std::string, std::string>());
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
  reports::Run report = report_of(flags, tally);
  if (explainer) *report.mutable_refusals() = explainer->finish(status != 0);
  const int verdict = judge(flags, report, tally.recording_failed);
  if (common.json) {
    print_error(to_json(report));
  } else {
    print_summary(flags, report);
  }
  return status != 0 ? status : W_EXITCODE(verdict, 0);
}

}  // namespace

bool RunFlags::serves(std::string_view tool) const {
  if (!tools.empty()) return has(tools, tool);
  return !verify ||
         std::ranges::find(kCallerTools, tool, &CallerToolName::tool) == kCallerTools.end();
}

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
