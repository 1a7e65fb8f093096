#include "client/run/explain/explainer.h"

#include <ranges>
#include <set>

#include "client/console/print.h"
#include "client/guest/explain/protocol.h"
#include "client/run/explain/diagnose.h"
#include "client/tools/nvrtc/choice.h"
#include "common/base/errors.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/cuda_libraries.h"

namespace kiln::explaining {
namespace {

using cli::print_error;

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
constexpr const char* kInjectedLibrary = "libkiln_explain.so";
constexpr size_t kMaxEarlier = 3;
constexpr size_t kMaxFinal = 10;

// The oldest first.
std::vector<Event> read_events(const fs::path& folder) {
  std::vector<Event> events;
  for (const fs::path& path : matching(folder, "*.json")) {
    try {
      Event event;
      from_json(read_file(path), event);
      events.push_back(std::move(event));
    } catch (const std::runtime_error&) {
      // Its process was killed while it wrote.
    }
  }
  std::ranges::sort(events, {}, &Event::seconds);
  return events;
}

// The program's status is what `kiln run` must end with, whatever the event holds.
std::optional<v1::Error> try_diagnose(const Event& event, const fs::path& folder) {
  try {
    return diagnose(event, folder);
  } catch (const std::runtime_error& problem) {
    print_error("kiln: --explain: a refusal cannot be explained: " + printable(problem.what()));
    return std::nullopt;
  }
}

}  // namespace

Explainer::Explainer(const fs::path& scratch, const std::vector<std::string>& command)
    : folder_(scratch / "explain") {
  fs::create_directory(folder_);
  variables_[kFolderVariable] = folder_;
  const fs::path other = environment(kInjectionVariable);
  if (!other.empty() && other.filename() != kInjectedLibrary) {
    print_error(
        fmt::format("kiln: --explain cannot watch the driver: CUPTI is taken, since {} is set",
                    kInjectionVariable));
    return;
  }
  const std::vector<fs::path> found = search_libraries(cli::python_prefixes(command), kCupti);
  found_cupti_ = !found.empty();
  if (!found_cupti_) {
    print_error(
        fmt::format("kiln: --explain: no CUPTI was found, so the driver is watched only if the "
                    "program loads its own; `pip install {}` gives one",
                    kCupti.package));
  }
  variables_[kCuptiVariable] = join(std::vector<std::string>(found.begin(), found.end()), ":");
  variables_[kInjectionVariable] = helper_file(kInjectedLibrary);
}

Repeated<v1::Error> Explainer::finish(bool failed) const {
  std::vector<Event> final;
  std::vector<Event> earlier;
  std::set<uint32_t> went_on;
  std::set<std::string> said;
  std::vector<Event> events = read_events(folder_);
  std::ranges::reverse(events);
  for (const Event& event : events) {
    if (event.has_went_on()) {
      went_on.insert(event.pid());
    } else if (!event.has_problem()) {
      const bool recovered =
          event.has_triton() ? !event.triton().uncaught() : went_on.contains(event.pid());
      (recovered ? earlier : final).push_back(event);
    } else if ((found_cupti_ || contains(event.problem(), "taken")) &&
               said.insert(event.problem()).second) {
      print_error("kiln: --explain could not watch the driver: " + printable(event.problem()));
    }
  }

  // The last few that are new, in their own order.
  const auto errors_of = [&](const std::vector<Event>& newest_first, size_t most) {
    std::vector<std::pair<const Event*, v1::Error>> errors;
    for (const Event& event : newest_first) {
      if (errors.size() == most) break;
      const std::optional<v1::Error> error = try_diagnose(event, folder_);
      if (error && said.insert(error->message()).second)
        errors.emplace(errors.begin(), &event, *error);
    }
    return errors;
  };
  const auto last = errors_of(final, kMaxFinal);
  const auto before = errors_of(earlier, failed ? kMaxEarlier : 0);
  Repeated<v1::Error> all;
  for (const auto* errors : {&before, &last}) {
    for (const auto& [event, error] : *errors) {
      print_error(fmt::format("kiln: {}{}:", errors == &before ? "before the program failed, " : "",
                              event->has_triton()
                                  ? "Triton raised OutOfResources"
                                  : printable(event->call() + " gave " + event->result())));
      print_error(describe(error));
      *all.Add() = error;
    }
  }
  return all;
}

}  // namespace kiln::explaining
