#include "client/check/report/summary.h"

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln::cli {
namespace {

using v1::FamilyGap;

uint32_t most_kernels(const FamilyGap& gap) {
  return std::ranges::max(gap.counts(), {}, &FamilyGap::Count::kernels).kernels();
}

// Returns a text such as "12 kernels on T4, A100; 4 kernels on L4".
std::string where_text(const FamilyGap& gap, size_t gpu_count) {
  std::map<uint32_t, std::vector<std::string>, std::greater<>> gpus_by_count;
  for (const FamilyGap::Count& count : gap.counts())
    gpus_by_count[count.kernels()].push_back(count.gpu());
  std::vector<std::string> parts;
  parts.reserve(gpus_by_count.size());
  for (const auto& [kernels, gpus] : gpus_by_count) {
    const bool everywhere = gpu_count > 2 && gpus.size() == gpu_count;
    parts.push_back(counted(kernels, "kernel") + " on " +
                    (everywhere ? fmt::format("all {} GPUs", gpu_count) : join(gpus, ", ")));
  }
  return join(parts, "; ");
}

std::string family_line(const FamilyGap& gap, size_t gpu_count) {
  constexpr size_t kMaxNameLength = 200;
  std::string line;
  if (gap.change() != FamilyGap::CHANGE_UNSPECIFIED)
    line = lower(FamilyGap::Change_Name(gap.change())) + ": ";
  line += shortened(gap.family(), kMaxNameLength);
  // A cubin is often named after its only kernel.
  if (!gap.library().ends_with(".cubin") ||
      !lower(gap.family()).starts_with(lower(fs::path(gap.library()).stem().native()))) {
    line += " in " + shortened(gap.library(), kMaxNameLength);
  }
  return fmt::format("{}: {}: {}", line, gap.gap(), where_text(gap, gpu_count));
}

uint64_t kernels_in(const v1::DeviceCheck::Counts& counts) {
  return uint64_t{counts.cubin()} + counts.from_ptx() + counts.no_image() + counts.stubs() +
         counts.driver_too_old() + counts.compiled_at_run_time();
}

std::string outcome_text(const v1::CheckResponse& response, const v1::DeviceCheck::Counts& counts,
                         bool has_baseline) {
  const std::string gap = has_baseline ? "new gap" : "gap";
  std::vector<std::string> causes;
  if (counts.failed() > 0) causes.push_back(counted(counts.failed(), gap));
  const auto unread = std::ranges::count_if(response.libraries(), [](const v1::LibraryCheck& each) {
    return each.has_error() && !each.accepted();
  });
  if (unread > 0) causes.push_back(counted(unread, "file") + " not checked");
  if (!causes.empty()) return "failed, with " + join(causes, " and ");
  const auto has_gaps = [](const v1::DeviceCheck& total) { return total.counts().failed() > 0; };
  // What is left is an error about the request, such as a launch that matches no kernel.
  if (response.has_error() ||
      (!response.passed() && std::ranges::none_of(response.totals(), has_gaps)))
    return "failed";
  if (counts.compiled_at_run_time() > 0 && counts.not_checked() == kernels_in(counts))
    return "not checked";
  return counts.accepted() > 0 && !has_baseline ? "no gaps but those accepted" : "no " + gap + "s";
}

}  // namespace

std::string counts_text(const v1::DeviceCheck& check) {
  const v1::DeviceCheck::Counts& counts = check.counts();
  std::string text = fmt::format("{} with a cubin, {} from PTX", grouped(counts.cubin()),
                                 grouped(counts.from_ptx()));
  if (counts.from_ptx() > 0) text += fmt::format(" (needs {})", check.ptx_needs());
  text += fmt::format(", {} with no image, {} stubs", grouped(counts.no_image()),
                      grouped(counts.stubs()));
  for (const auto& [count, words] : {std::pair{counts.driver_too_old(), "too new for the driver"},
                                     {counts.compiled_at_run_time(), "compiled at run time"},
                                     {counts.idle(), "doing nothing"},
                                     {counts.refused(), "refused"},
                                     {counts.accepted(), "gaps accepted"},
                                     {counts.known(), "gaps known"},
                                     {counts.not_checked(), "not checked"}}) {
    if (count > 0) text += fmt::format(", {} {}", grouped(count), words);
  }
  return text;
}

std::vector<std::string> family_lines(const v1::CheckResponse& response, size_t max_lines) {
  std::vector<const FamilyGap*> gaps;
  for (const FamilyGap& gap : response.gaps()) gaps.push_back(&gap);
  std::ranges::stable_sort(gaps, {}, [](const FamilyGap* gap) {
    return std::pair(gap->change(), -int64_t{most_kernels(*gap)});
  });
  std::vector<std::string> lines;
  std::map<FamilyGap::Change, uint64_t> left_out;
  for (const FamilyGap* gap : gaps) {
    if (lines.size() < max_lines) {
      lines.push_back(family_line(*gap, response.totals().size()));
    } else {
      ++left_out[gap->change()];
    }
  }
  std::vector<std::string> parts;
  for (const auto& [change, count] : left_out) {
    const bool is_change = change != FamilyGap::CHANGE_UNSPECIFIED;
    parts.push_back(grouped(count) +
                    (is_change ? " " + lower(FamilyGap::Change_Name(change)) : ""));
  }
  if (!parts.empty()) lines.push_back("more families: " + join(parts, ", "));
  return lines;
}

std::vector<std::string> closing_lines(const v1::CheckResponse& response, bool has_baseline) {
  std::vector<std::string> lines;
  for (const v1::DeviceCheck& total : response.totals()) {
    lines.push_back(fmt::format("{}: {}; {}: {}", device_label(total.device()),
                                outcome_text(response, total.counts(), has_baseline),
                                counted(kernels_in(total.counts()), "kernel"), counts_text(total)));
  }
  return lines;
}

std::string advice_on_unchecked(const v1::CheckResponse& response) {
  const auto is_open = [](const v1::DeviceCheck& total) {
    return total.counts().not_checked() > 0;
  };
  if (std::ranges::none_of(response.totals(), is_open)) return "";
  return "a kernel that is not checked may still be refused, for example for its dynamic shared "
         "memory; `kiln run --as GPU -- COMMAND` judges what a program launches";
}

}  // namespace kiln::cli
