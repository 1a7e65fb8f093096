#include "client/run/explain/explainer.h"

#include "client/console/print.h"
#include "client/run/explain/diagnose.h"
#include "client/run/explain/event_fields.h"
#include "common/base/errors.h"
#include "common/config/cuda_libraries.h"

namespace kiln::explaining {
namespace {

using cli::print_error;

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
constexpr const char* kInjectedLibrary = "libkiln_explain.so";
constexpr size_t kMaxKept = 1000;
// How many refusals are printed: of those that the program recovered from, and of the others.
constexpr size_t kMaxRecovered = 3;
constexpr size_t kMaxFinal = 10;

}  // namespace

Explainer::Explainer(cli::Session& session, fs::path scratch)
    : session_(session), scratch_(std::move(scratch)) {
  const fs::path other = environment(kInjectionVariable);
  if (!other.empty() && other.filename() != kInjectedLibrary) {
    print_error(
        fmt::format("kiln: --explain cannot watch the driver: CUPTI is taken, since {} is set",
                    kInjectionVariable));
    return;
  }
  const std::vector<fs::path> found = search_libraries(session.flags().python_prefixes(), kCupti);
  if (found.empty()) {
    print_error(
        fmt::format("kiln: --explain: no CUPTI was found, so the driver is watched only if the "
                    "program loads its own; `pip install {}` gives one",
                    kCupti.package));
  }
  variables_[protocol::kCuptiVariable] =
      join(std::vector<std::string>(found.begin(), found.end()), ":");
  variables_[kInjectionVariable] = helper_file(kInjectedLibrary);
}

void Explainer::serve(cli::Call& call, const protocol::Message& request, int socket) {
  const Event event = event_in(request);
  if (event.has_went_on()) {
    const MutexLock lock(mutex_);
    for (Refused& each : refusals_) each.has_recovered |= each.process == call.process();
  } else if (event.has_problem()) {
    session_.say_once("kiln: --explain could not watch the driver: " + printable(event.problem()));
  } else {
    try {
      Refused refused{call.process(),
                      event.has_triton() ? "Triton raised OutOfResources"
                                         : printable(event.call() + " gave " + event.result()),
                      diagnose(event, scratch_), event.has_triton() && !event.triton().uncaught()};
      const MutexLock lock(mutex_);
      if (refusals_.size() == kMaxKept) refusals_.erase(refusals_.begin());
      refusals_.push_back(std::move(refused));
    } catch (const std::runtime_error& problem) {
      session_.say_once("kiln: --explain: a refusal cannot be explained: " +
                        printable(problem.what()));
    }
  }
  protocol::Message().send(socket);
}

void Explainer::finish(bool has_program_failed) {
  const MutexLock lock(mutex_);
  std::ranges::reverse(refusals_);
  std::set<std::string> messages;
  std::vector<const Refused*> newest_first;
  for (const bool has_recovered : {false, true}) {
    size_t left = !has_recovered ? kMaxFinal : has_program_failed ? kMaxRecovered : 0;
    for (const Refused& each : refusals_) {
      if (left == 0 || each.has_recovered != has_recovered) continue;
      if (!messages.insert(each.error.message()).second) continue;
      newest_first.push_back(&each);
      --left;
    }
  }
  std::ranges::reverse(newest_first);
  for (const Refused* refused : newest_first) {
    print_error(
        fmt::format("kiln: {}{}:", refused->has_recovered ? "before the program failed, " : "",
                    refused->heading));
    print_error(describe(refused->error));
    cli::Event event;
    *event.mutable_refusal() = refused->error;
    session_.log(event);
  }
}

}  // namespace kiln::explaining
