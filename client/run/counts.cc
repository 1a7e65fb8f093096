#include "client/run/counts.h"

#include <cmath>

#include "common/base/text.h"

namespace kiln::cli {
namespace {

double in_whole_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

// `Counts` is a whole report or one tool's part of it, which have the same fields.
template <class Counts>
void add_event(const Event& event, Counts& counts) {
  if (event.outcome() == Event::FELL_BACK) counts.set_fall_backs(counts.fall_backs() + 1);
  if (event.outcome() == Event::COMPILED) {
    event.auxiliary() ? counts.set_other_builds(counts.other_builds() + 1)
                      : counts.set_compiles(counts.compiles() + 1);
  }
  if (event.outcome() == Event::HIT) {
    event.auxiliary() ? counts.set_other_hits(counts.other_hits() + 1)
                      : counts.set_hits(counts.hits() + 1);
    counts.set_saved_seconds(counts.saved_seconds() + event.saved_seconds());
  } else {
    counts.set_compile_seconds(counts.compile_seconds() + event.seconds());
  }
  if (event.verdict() == Event::EQUAL) counts.set_verified(counts.verified() + 1);
  if (event.verdict() == Event::DIFFERENT) counts.set_differences(counts.differences() + 1);
  if (event.verdict() == Event::NOT_COMPARED) counts.set_not_compared(counts.not_compared() + 1);
}

template <class Counts>
void finish_counts(Counts& counts, bool is_verifying) {
  counts.set_saved_seconds(in_whole_milliseconds(counts.saved_seconds()));
  counts.set_compile_seconds(in_whole_milliseconds(counts.compile_seconds()));
  if (!is_verifying) return;
  // A field that has been set is printed, even if it is zero.
  counts.set_verified(counts.verified());
  counts.set_differences(counts.differences());
  counts.set_not_compared(counts.not_compared());
}

reports::Run::Miss item_for(const Event& event, const std::string& detail) {
  reports::Run::Miss item;
  item.set_tool(event.tool());
  item.set_name(event.name());
  item.set_detail(detail);
  item.set_seconds(in_whole_milliseconds(event.seconds()));
  item.set_other(event.auxiliary());
  return item;
}

}  // namespace

std::string reason_code(v1::Miss::Reason reason) { return lower(v1::Miss::Reason_Name(reason)); }

reports::Run count_events(const EventLog& events, const std::vector<Tool>& tools,
                          bool is_verifying) {
  reports::Run report;
  auto& by_tool = *report.mutable_tools();
  events.for_each([&](const Event& event) {
    if (event.has_refusal()) *report.add_refusals() = event.refusal();
    if (event.has_as_gpu()) report.mutable_as_gpu()->MergeFrom(event.as_gpu());
    if (event.outcome() == Event::NONE) return;
    add_event(event, report);
    if (!event.tool().empty()) add_event(event, by_tool[event.tool()]);
    if (event.verdict() == Event::NOT_COMPARED)
      *report.add_uncompared() = item_for(event, event.why_not_compared());
    if (event.outcome() == Event::HIT) return;
    reports::Run::Miss& miss = *report.add_misses() = item_for(event, event.detail());
    miss.set_reason(reason_code(event.miss().reason()));
    *miss.mutable_changed() = event.miss().changed();
  });
  finish_counts(report, is_verifying);
  for (const Tool& tool : tools) finish_counts(by_tool[tool.name], is_verifying);
  return report;
}

}  // namespace kiln::cli
