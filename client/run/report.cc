#include "client/run/report.h"

#include "client/console/print.h"
#include "client/run/counts.h"
#include "client/run/summary.h"
#include "client/run/timeline.h"
#include "common/base/json.h"

namespace kiln::cli {
namespace {

void say(std::string_view start, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) print_error(fmt::format("kiln: {}{}", start, line));
}

// Returns whether --require-hit is met, and prints the reason if it is not.
bool check_required_hits(const RunFlags& flags, const reports::Run& report,
                         const std::vector<Tool>& tools, bool prints_causes) {
  const bool of_all = has(flags.require_hit, "all");
  Misses missed;
  for (const reports::Run::Miss& miss : report.misses()) {
    // A timing that is measured again compiles nothing, and a busy GPU is enough to cause it.
    if (miss.other() && miss.reason() == reason_code(v1::Miss::REJECTED)) continue;
    // A miss with no tool stands for compiles that nobody counted.
    if (of_all || has(flags.require_hit, miss.tool()) ||
        (miss.tool().empty() && !flags.require_hit.empty())) {
      *missed.Add() = miss;
    }
  }
  if (!missed.empty()) {
    print_error(
        fmt::format("kiln: --require-hit: {} {}", grouped(missed.size()),
                    missed.size() == 1 ? "compile was not a hit" : "compiles were not hits"));
    if (prints_causes) say("  ", cause_lines(missed, tools));
    return false;
  }
  // Other hits prove nothing, since they also occur when a framework's own cache has every kernel.
  if (of_all && report.hits() == 0) {
    print_error("kiln: --require-hit: no compile was intercepted");
    return false;
  }
  for (const Tool& tool : tools) {
    if (!has(flags.require_hit, tool.name) || report.tools().at(tool.name).hits() > 0) continue;
    print_error(fmt::format("kiln: --require-hit: no {} compile was intercepted", tool.label));
    return false;
  }
  return true;
}

// Returns false if --verify could not do its work, and prints the reason.
bool check_verified(const reports::Run& report) {
  const auto unverified = std::ranges::count(report.misses(), reason_code(v1::Miss::SERVICE_FAILED),
                                             &reports::Run::Miss::reason);
  if (unverified > 0) {
    print_error(
        fmt::format("kiln: --verify: {} {} not verified, since the daemon could not be used",
                    counted(unverified, "compile"), unverified == 1 ? "was" : "were"));
  }
  return unverified == 0 && report.differences() == 0;
}

bool has_verified_a_compile(const EventLog& events) {
  bool found = false;
  events.for_each([&](const Event& event) {
    found |= !event.auxiliary() && event.verdict() != Event::NOT_VERIFIED;
  });
  return found;
}

// Says what a recording lacks. Returns false if it could not be written.
bool check_recording(const reports::Run& report, const EventLog& events) {
  if (report.compiles() + report.hits() == 0) {
    print_error("kiln: no compile was recorded");
  } else if (report.fall_backs() > 0) {
    print_error("kiln: compiles that fell back to the real compiler are not in the recording");
  }
  bool has_failed = false;
  events.for_each([&](const Event& event) { has_failed |= event.recording_failed(); });
  return !has_failed;
}

}  // namespace

int report_run(const Common& common, const RunFlags& flags, const std::vector<Tool>& tools,
               const EventLog& events) {
  const reports::Run report = count_events(events, tools, flags.verify);
  int status = flags.record.empty() || check_recording(report, events) ? kDone : kUsage;
  try {
    if (!flags.trace.empty()) write_timeline(events, flags.trace);
  } catch (const std::system_error& problem) {
    print_error("kiln: --trace: " + printable(problem.what()));
    status = kUsage;
  }
  if (!check_required_hits(flags, report, tools, !flags.summary && !common.json)) status = kRefused;
  if (flags.verify && !check_verified(report)) status = kRefused;
  say("--verify: ", uncompared_lines(report.uncompared(), tools));
  if (common.json) {
    print_error(to_json(report));
    return status;
  }
  if (flags.verify) {
    if (!has_verified_a_compile(events)) {
      print_error(
          "kiln: --verify: no compile was verified; warm Kiln's cache first, and empty the "
          "framework's own cache");
    }
    print_error(fmt::format("kiln: --verify: {} equal, {} different, {} not compared",
                            report.verified(), report.differences(), report.not_compared()));
  }
  if (!flags.summary) return status;
  say("", count_lines(report, tools));
  if (!report.misses().empty()) print_error("kiln: misses, by the time that they took:");
  say("  ", cause_lines(report.misses(), tools));
  return status;
}

}  // namespace kiln::cli
