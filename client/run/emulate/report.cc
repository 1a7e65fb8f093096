#include "client/run/emulate/report.h"

#include "client/console/print.h"
#include "client/run/counts.h"
#include "client/run/emulate/report_text.h"
#include "common/base/json.h"
#include "common/launch/devices.h"

namespace kiln::emulating {
namespace {

using reports::AsGpu;

void add_not_judged(AsGpu& report, const std::string& reason, bool prevents_pass) {
  AsGpu::NotJudged& item = *report.add_not_judged();
  item.set_reason(reason);
  item.set_prevents_pass(prevents_pass);
}

// Keeps each kernel's highest use of each resource, the closest to its limit first.
void keep_closest(Repeated<AsGpu::NearLimit>& all) {
  std::ranges::stable_sort(all, std::greater(), [](const AsGpu::NearLimit& each) {
    return static_cast<double>(each.used()) / each.limit();
  });
  std::set<std::array<std::string, 3>> seen;
  Repeated<AsGpu::NearLimit> kept;
  for (const AsGpu::NearLimit& each : all) {
    if (seen.insert({each.kernel(), each.library(), each.resource()}).second) *kept.Add() = each;
  }
  all.Swap(&kept);
}

AsGpu::Verdict verdict_on(const AsGpu& report, bool has_program_failed) {
  // A tuner's refused configurations, or an opt-in that the program does without, lose no work.
  if (std::ranges::any_of(report.refused(), &AsGpu::Refusal::lost_launch)) return AsGpu::REFUSED;
  if (std::ranges::any_of(report.not_judged(), &AsGpu::NotJudged::prevents_pass))
    return AsGpu::NOT_JUDGED;
  if (!has_program_failed) return AsGpu::PASSED;
  return report.refused().empty() ? AsGpu::NOT_JUDGED : AsGpu::REFUSED;
}

void complete(reports::Run& run, const Gpus& gpus, bool has_program_failed) {
  AsGpu& report = *run.mutable_as_gpu();
  report.set_gpu(device_label(gpus.named));
  report.set_real_gpu(device_label(gpus.real));
  keep_closest(*report.mutable_near_limit());
  // No tool is served, so a miss can only be Kiln's own trouble.
  for (const reports::Run::Miss& miss : run.misses()) add_not_judged(report, miss.detail(), true);
  if (report.kernels_judged() == 0 && report.refused().empty())
    add_not_judged(report, "no launch was seen that Kiln can judge", true);
  if (gpus.shown_sm_count() != gpus.named.sm_count()) {
    add_not_judged(
        report,
        fmt::format(
            "the number of SMs: the program saw the real GPU's {}{}", gpus.shown_sm_count(),
            gpus.named.sm_count() == 0 ? "" : fmt::format(", and not {}", gpus.named.sm_count())),
        false);
  }
  add_not_judged(report, "the size of memory: the program saw the real GPU's", false);
  report.set_verdict(verdict_on(report, has_program_failed));
}

}  // namespace

int report_run(const cli::Common& common, const cli::RunFlags& flags, const Gpus& gpus,
               const cli::EventLog& events, bool has_program_failed) {
  reports::Run run = cli::count_events(events, {}, false);
  complete(run, gpus, has_program_failed);
  const AsGpu& report = run.as_gpu();
  cli::print_error(common.json ? to_json(run) : as_text(report, has_program_failed));
  try {
    if (!flags.markdown.empty())
      write_file(flags.markdown, as_markdown(report, has_program_failed));
  } catch (const std::system_error& problem) {
    cli::print_error("kiln: --markdown: " + printable(problem.what()));
    return cli::kUsage;
  }
  if (report.verdict() == AsGpu::PASSED) return cli::kDone;
  return report.verdict() == AsGpu::REFUSED ? cli::kRefused : cli::kServiceFailed;
}

}  // namespace kiln::emulating
