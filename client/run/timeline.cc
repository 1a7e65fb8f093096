#include "client/run/timeline.h"

#include <cmath>

#include "client/run/counts.h"
#include "common/base/json.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

using reports::TraceEvent;

double microseconds(double seconds) { return std::round(seconds * 1e6); }

// The slices of a track may not overlap, so a process has as many tracks as it had calls at once.
// `busy_until` has the end of each track's last slice.
uint32_t free_track(std::vector<double>& busy_until, double start, double end) {
  auto track = std::ranges::find_if(busy_until, [&](double time) { return time <= start; });
  if (track == busy_until.end()) track = busy_until.insert(track, 0);
  *track = end;
  return static_cast<uint32_t>(track - busy_until.begin()) + 1;
}

const char* outcome_text(Event::Outcome outcome) {
  switch (outcome) {
    case Event::HIT: return "hit";
    case Event::COMPILED: return "compile";
    case Event::FELL_BACK: return "fall-back";
    default: return "interrupted";
  }
}

TraceEvent slice_of(const Event& event, const char* outcome, uint32_t track, double start,
                    double end) {
  TraceEvent slice;
  slice.set_name(fmt::format("{} {}", outcome, event.name().empty() ? event.tool() : event.name()));
  slice.set_cat(event.tool());
  slice.set_ph("X");
  slice.set_ts(start);
  slice.set_dur(end - start);
  slice.set_pid(event.pid());
  slice.set_tid(track);
  auto& args = *slice.mutable_args();
  args["tool"] = event.tool();
  args["outcome"] = outcome;
  if (event.has_miss()) args["reason"] = reason_code(event.miss().reason());
  if (!event.miss().changed().empty()) args["changed"] = join(event.miss().changed(), ", ");
  if (!event.detail().empty()) args["detail"] = event.detail();
  return slice;
}

TraceEvent name_of_process(const Event& event) {
  TraceEvent metadata;
  metadata.set_name("process_name");
  metadata.set_ph("M");
  metadata.set_pid(event.pid());
  (*metadata.mutable_args())["name"] = event.program();
  return metadata;
}

}  // namespace

void write_timeline(const EventLog& events, const fs::path& file) {
  std::vector<Event> calls;
  events.for_each([&](const Event& event) {
    if (event.outcome() != Event::NONE) calls.push_back(event);
  });
  std::ranges::stable_sort(calls, {}, &Event::start);

  std::vector<std::string> items;
  std::map<int32_t, std::vector<double>> tracks_by_process;
  for (const Event& event : calls) {
    const auto [tracks, is_new] = tracks_by_process.try_emplace(event.pid());
    if (is_new) items.push_back(to_json(name_of_process(event)));
    const double start = microseconds(event.start());
    const double waited_until = start + microseconds(event.waited());
    // A slice of no length could not be selected.
    const double end = std::max(start + microseconds(event.seconds()), waited_until + 1);
    const uint32_t track = free_track(tracks->second, start, end);
    if (waited_until > start)
      items.push_back(to_json(slice_of(event, "wait", track, start, waited_until)));
    items.push_back(
        to_json(slice_of(event, outcome_text(event.outcome()), track, waited_until, end)));
  }
  write_file(file, fmt::format("{{\"traceEvents\":[\n{}\n]}}\n", join(items, ",\n")));
}

}  // namespace kiln::cli
