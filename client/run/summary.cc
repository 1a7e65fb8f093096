#include "client/run/summary.h"

#include <fmt/format.h>

#include "common/base/text.h"

namespace kiln::cli {
namespace {

using Miss = reports::Run::Miss;

constexpr size_t kMaxCauses = 12;
constexpr int kMaxNamesInCause = 4;

// Misses of one tool that have the same cause.
struct MissGroup {
  std::string cause;
  const Miss* first = nullptr;
  size_t count = 0;
  double seconds = 0;
};

std::string duration_text(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
}

std::string changes_text(const Miss& miss) {
  const int shown = std::min(miss.changed_size(), kMaxNamesInCause);
  std::vector<std::string> names(miss.changed().begin(), miss.changed().begin() + shown);
  if (shown < miss.changed_size())
    names.push_back(fmt::format("{} more", miss.changed_size() - shown));
  const std::string last = std::move(names.back());
  names.pop_back();
  return fmt::format("{}{}{} changed", join(names, ", "), names.empty() ? "" : " and ", last);
}

std::string cause_of(const Miss& miss) {
  static const std::map<std::string, std::string> kWords = {
      {"never_seen", "never seen before"},
      {"evicted", "compiled before, but the entry is gone"},
      {"rejected", "the stored entry did not suit"},
      {"compile_failed", "the compile failed"},
      {"not_stored", "the result is not stored"},
      {"interrupted", "the process ended during the compile"},
      {"unsupported", "not served"},
      {"switched_off", "caching is switched off"},
      {"unknown_release", "not served"},
      {"service_failed", "Kiln failed"}};
  if (!miss.changed().empty()) return changes_text(miss);
  const auto words = kWords.find(miss.reason());
  const std::string cause = words == kWords.end() ? "the cause is not known" : words->second;
  return miss.detail().empty() ? cause : fmt::format("{} ({})", cause, miss.detail());
}

// The costliest group comes first.
std::vector<MissGroup> group_by(const Misses& misses,
                                const std::function<std::string(const Miss&)>& cause) {
  std::map<std::tuple<std::string, bool, std::string>, MissGroup> by_cause;
  for (const Miss& miss : misses) {
    const std::string text = cause(miss);
    MissGroup& group =
        by_cause.try_emplace({miss.tool(), miss.other(), text}, MissGroup{text, &miss})
            .first->second;
    ++group.count;
    group.seconds += miss.seconds();
  }
  std::vector<MissGroup> groups;
  groups.reserve(by_cause.size());
  for (auto& each : by_cause) groups.push_back(std::move(each.second));
  std::ranges::stable_sort(groups, std::greater(), &MissGroup::seconds);
  return groups;
}

// As in "41 Triton kernels", or the name of a lone miss.
std::string subject_of(const MissGroup& group, const std::vector<Tool>& tools) {
  const Miss& first = *group.first;
  if (group.count == 1 && !first.name().empty()) return first.name();
  const auto tool = std::ranges::find(tools, first.tool(), &Tool::name);
  if (tool == tools.end()) return "the rest of the run";
  return counted(group.count, first.other() ? fmt::format("other {} build", tool->label)
                                            : fmt::format("{} {}", tool->label, tool->unit));
}

std::vector<std::string> lines_for(const std::vector<MissGroup>& groups,
                                   const std::function<std::string(const MissGroup&)>& line) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < std::min(groups.size(), kMaxCauses); ++i)
    lines.push_back(printable(line(groups[i])));
  if (groups.size() > kMaxCauses)
    lines.push_back(fmt::format("and {} more causes; --json has all", groups.size() - kMaxCauses));
  return lines;
}

}  // namespace

std::vector<std::string> count_lines(const reports::Run& report, const std::vector<Tool>& tools) {
  std::vector<std::string> lines = {
      fmt::format("{} compiles, {} hits, {} fall-backs, {:.1f} s saved", report.compiles(),
                  report.hits(), report.fall_backs(), report.saved_seconds())};
  const auto add_row = [&](const auto&... cells) {
    lines.push_back(fmt::format("  {:<12}{:>9}{:>7}{:>12}{:>11}{:>9}{:>14}{:>12}", cells...));
  };
  for (const Tool& tool : tools) {
    const reports::Run::Tool& counts = report.tools().at(tool.name);
    const uint32_t others = counts.other_builds() + counts.other_hits();
    if (counts.compiles() + counts.hits() + counts.fall_backs() + others == 0) continue;
    if (lines.size() == 1) {
      add_row("tool", "compiles", "hits", "fall-backs", "compiling", "saved", "other builds",
              "other hits");
    }
    add_row(printable(tool.label), counts.compiles(), counts.hits(), counts.fall_backs(),
            duration_text(counts.compile_seconds()), duration_text(counts.saved_seconds()),
            counts.other_builds(), counts.other_hits());
  }
  return lines;
}

std::vector<std::string> cause_lines(const Misses& misses, const std::vector<Tool>& tools) {
  return lines_for(group_by(misses, cause_of), [&](const MissGroup& group) {
    return fmt::format("{}, {}: {}", subject_of(group, tools), duration_text(group.seconds),
                       group.cause);
  });
}

std::vector<std::string> uncompared_lines(const Misses& uncompared,
                                          const std::vector<Tool>& tools) {
  return lines_for(group_by(uncompared, &Miss::detail), [&](const MissGroup& group) {
    return fmt::format("{} could not be compared: {}", subject_of(group, tools), group.cause);
  });
}

}  // namespace kiln::cli
