#include "client/warm/replay_report.h"

#include "client/console/print.h"
#include "client/console/results.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

using reports::Replay;

// A compiler's message quotes the source first, and ends with the cause.
std::string cause_of(const Replay& replay, bool full_log) {
  constexpr size_t kMaxLength = 200;
  if (replay.outcome() == Replay::DOES_NOT_FIT) return refusal_text(replay.error());
  const std::string_view message = trim(replay.error().message());
  if (full_log) return replace_all(message, "\n", " ");
  return shortened(trim(message.substr(message.rfind('\n') + 1)), kMaxLength);
}

void print_section(const Replays& replays, Replay::Outcome outcome, const char* heading,
                   bool full_log) {
  // By kernel, cause and configuration.
  std::map<std::array<std::string, 3>, std::vector<std::string>> gpus;
  for (const Replay& replay : replays.kernels) {
    if (replay.outcome() != outcome) continue;
    auto& named = gpus[{replay.kernel(), cause_of(replay, full_log), replay.configuration()}];
    if (!has(named, replay.gpu())) named.push_back(replay.gpu());
  }
  if (!gpus.empty()) print(heading);
  for (const auto& [texts, named] : gpus) {
    print(printable(fmt::format("  {} on {}: {}", texts[0], join(named, ", "), texts[1])));
    print("    " + printable(texts[2]));
  }
}

using Counts = std::map<Replay::Outcome, size_t>;

// In the order in which the GPUs were named.
std::vector<std::pair<std::string, Counts>> counts_by_gpu(const Replays& replays) {
  std::vector<std::pair<std::string, Counts>> all;
  for (const Replay& replay : replays.kernels) {
    auto found = std::ranges::find(all, replay.gpu(), &std::pair<std::string, Counts>::first);
    if (found == all.end()) found = all.insert(all.end(), {replay.gpu(), {}});
    ++found->second[replay.outcome()];
  }
  return all;
}

void print_totals(const Replays& replays) {
  auto by_gpu = counts_by_gpu(replays);
  std::vector<Row> rows = {{"GPU", "fit", "would not fit", "do not compile", "not carried over"}};
  for (auto& [gpu, counts] : by_gpu) {
    rows.push_back({gpu, grouped(counts[Replay::FITS]), grouped(counts[Replay::DOES_NOT_FIT]),
                    grouped(counts[Replay::DOES_NOT_COMPILE]),
                    grouped(counts[Replay::INCOMPLETE_RECIPE] + counts[Replay::FAILED])});
  }
  if (!by_gpu.empty()) print_table(rows);
}

}  // namespace

bool report_replays(const Replays& replays, reports::Warm& report) {
  report.mutable_replays()->Assign(replays.kernels.begin(), replays.kernels.end());
  report.set_compiled(report.compiled() + replays.compiled);
  report.set_cached(report.cached() + replays.cached);
  std::map<std::string, std::set<std::string>> kernels_by_failure;
  for (const Replay& replay : replays.kernels) {
    if (replay.outcome() == Replay::FAILED)
      kernels_by_failure[replay.error().message()].insert(replay.kernel());
  }
  for (const auto& [failure, kernels] : kernels_by_failure) {
    const std::string others =
        kernels.size() > 1 ? fmt::format(", and {} more", kernels.size() - 1) : "";
    print_error(printable(fmt::format("error: {} ({}{})", failure, *kernels.begin(), others)));
  }
  std::set<std::string> problems = replays.problems;
  for (auto& [gpu, counts] : counts_by_gpu(replays)) {
    if (kernels_by_failure.empty() && counts[Replay::FITS] + counts[Replay::DOES_NOT_FIT] == 0)
      problems.insert("no recorded kernel could be compiled for " + gpu);
  }
  for (const std::string& problem : problems) print_error("error: " + printable(problem));
  return kernels_by_failure.empty() && problems.empty();
}

void print_replays(const Replays& replays, bool full_log) {
  print_section(
      replays, Replay::DOES_NOT_FIT,
      "These would not fit. The program may or may not choose them on that GPU:", full_log);
  print_section(
      replays, Replay::DOES_NOT_COMPILE,
      "These do not compile. The program may or may not choose them on that GPU:", full_log);
  print_section(
      replays, Replay::INCOMPLETE_RECIPE,
      "These are not carried over, since they read something that a recording cannot hold:",
      full_log);
  print_totals(replays);
}

}  // namespace kiln::cli
