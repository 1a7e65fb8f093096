#include "server/core/request_run.h"

#include "common/base/errors.h"
#include "common/launch/devices.h"
#include "server/core/guarded_kernels.h"
#include "server/core/results.h"
#include "server/tools/nvfatbin/step.h"

namespace kiln {
namespace {

// Runs `work`. If it throws a Refusal, that becomes the result's error.
void or_refusal(v1::TargetResult& result, const std::function<void()>& work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    result.clear_artifact();
    *result.mutable_error() = refusal.error();
  }
}

}  // namespace

void check_count(std::string_view what, uint64_t count, uint64_t limit, const char* flag) {
  try {
    check_limit(what, count, limit, flag);
  } catch (const Refusal& refusal) {
    throw ServiceError(StatusCode::kResourceExhausted, refusal.error().message());
  }
}

RequestRun::RequestRun(CallScope& scope, const CommonFields& fields)
    : scope_(scope), fields_(fields) {
  if (!v1::OutputKind_IsValid(fields.output)) {
    throw ServiceError(StatusCode::kInvalidArgument,
                       "the output kind is not one that this release knows");
  }
  check_count("the number of targets", targets(), scope.limits.batch, "--max-batch");
  check_count("the number of launch checks",
              targets() * std::max(1, fields.devices.size()) * std::max(1, fields.launches.size()),
              scope.limits.checks, "--max-checks");
  if (fields.cache_only) reach_ = Reach::kShared;
}

size_t RequestRun::targets() const {
  return std::max(1, fields_.targets.size() + fields_.target_devices.size());
}

v1::CompileResponse RequestRun::run() {
  v1::CompileResponse response;
  for (size_t i = 0; i < targets(); ++i) response.add_results();
  parallel_for(targets(), scope_.slots,
               [&](size_t i) { answer(i, *response.mutable_results(static_cast<int>(i))); });
  compare(*response.mutable_results());
  parallel_for(targets(), scope_.slots,
               [&](size_t i) { finish(*response.mutable_results(static_cast<int>(i))); });
  if (fields_.output == v1::FATBIN) pack_fatbin(response);
  count_hits();
  return response;
}

v1::TargetResult RequestRun::run_one(size_t index) {
  v1::TargetResult result;
  answer(index, result);
  finish(result);
  count_hits();
  return result;
}

bool RequestRun::run_from(Reach reach, v1::CompileResponse& response) {
  if (fields_.output == v1::FATBIN) return false;
  reach_ = reach;
  for (size_t i = 0; i < targets(); ++i) {
    v1::TargetResult& result = *response.add_results();
    answer(i, result);
    if (result.error().code() == v1::NOT_CACHED) return false;
  }
  compare(*response.mutable_results());
  for (v1::TargetResult& result : *response.mutable_results()) {
    finish(result);
    if (result.error().code() == v1::NOT_CACHED) return false;
  }
  count_hits();
  return true;
}

void RequestRun::answer(size_t index, v1::TargetResult& result) {
  if (index < static_cast<size_t>(fields_.targets.size()))
    result.set_target(fields_.targets[static_cast<int>(index)]);
  or_refusal(result, [&] { make(index, result); });
}

void RequestRun::compare(Repeated<v1::TargetResult>& results) { compare_across_targets(results); }

void RequestRun::judge(v1::TargetResult& result) {
  if (result.has_artifact()) add_verdicts(fields_.launches, fields_.devices, result);
}

void RequestRun::finish(v1::TargetResult& result) {
  or_refusal(result, [&] { judge(result); });
}

void RequestRun::pack_fatbin(v1::CompileResponse& response) {
  std::vector<v1::Artifact> images;
  for (v1::TargetResult& result : *response.mutable_results()) {
    if (!result.has_artifact()) continue;
    images.push_back(result.artifact());
    result.mutable_artifact()->clear_binary();
  }
  if (images.size() < targets()) return;
  response.mutable_fatbin()->set_target("fatbin");
  or_refusal(*response.mutable_fatbin(), [&] {
    FatbinStep step(scope_.tools.nvfatbin, build_of(scope_.tools.nvfatbin), std::move(images));
    get(step, fields_.omit_binary, *response.mutable_fatbin());
  });
}

SharedEntry RequestRun::get(Step& step, bool omit_binary, v1::TargetResult& result) {
  const Found found = reach_
                          ? scope_.cache.find(step.key(), step.inputs(), *reach_)
                          : scope_.pipeline.get(step, *this, scope_.turns, {scope_.requester.name});
  if (!found) throw Refusal(v1::NOT_CACHED, step.name() + " is not in the cache");
  const Outcome& outcome = found.entry->outcome;
  if (const uint64_t bytes = found.entry->memory_bytes();
      !omit_binary && bytes >= ResponseBudget::kMinBytes && scope_.response_share != nullptr) {
    if (may_not_wait()) throw Refusal(v1::NOT_CACHED, "a large answer has to wait for its turn");
    scope_.response_share->reserve(bytes);
  }
  scope_.requester.grant(Grants::Kind::kArtifact, found.entry->id);
  result.set_origin(found.origin);
  result.set_not_cached_reason(outcome.why_not_stored);
  if (found.origin == v1::COMPILED && outcome.reuse == Outcome::Reuse::kStore) {
    if (std::string warning = scope_.cache.storage_warning(step.key()); !warning.empty())
      result.set_storage_warning(std::move(warning));
  }
  step.present(outcome, result);
  if (result.has_raw()) result.mutable_raw()->set_entry_id(to_hex(found.entry->id));
  if (result.has_raw_link()) result.mutable_raw_link()->set_entry_id(to_hex(found.entry->id));
  if (!outcome.failed()) *result.mutable_artifact() = artifact_of(*found.entry, omit_binary);
  if (found.origin == v1::COMPILED || step.is_trial()) return found.entry;
  const MutexLock lock(mutex_);
  hits_.push_back({&step.tool().counters(), found.origin, outcome.failed() ? 0 : outcome.seconds});
  return found.entry;
}

void RequestRun::count_hits() {
  const MutexLock lock(mutex_);
  for (const auto& [counters, origin, seconds] : hits_) counters->count_hit(origin, seconds);
  hits_.clear();
}

std::optional<Target> RequestRun::resolve_target(
    size_t index, const std::function<std::optional<Target>()>& implied,
    v1::TargetResult& result) const {
  const auto position = static_cast<int>(index);
  std::optional<Target> target;
  // If a result is planned twice, the first plan's device must not be taken for the request's.
  result.clear_device();
  if (position < fields_.targets.size()) {
    result.set_target(fields_.targets[position]);
    target = parse_target(fields_.targets[position]);
    if (!target) *result.mutable_device() = device_named(fields_.targets[position]);
  } else if (!fields_.target_devices.empty()) {
    const v1::Device& given = fields_.target_devices[position - fields_.targets.size()];
    result.set_target(given.name());
    *result.mutable_device() = complete_device(given);
  } else {
    target = implied();
  }
  if (result.has_device()) {
    // An -arch option may ask for less than the GPU has.
    const uint32_t sm = sm_of(result.device());
    target = implied();
    if (!target || target->sm != sm) target = most_specific_target(sm);
    target->is_virtual = false;
  } else if (target) {
    *result.mutable_device() = device_of_architecture(target->sm);
  }
  if (target) result.set_target(target->name());
  // Before any step, so that a misspelt device costs no time.
  for (const v1::Device& device : fields_.devices) complete_device(device);
  return target;
}

Toolchain& RequestRun::toolchain() const {
  if (fields_.toolchain.empty() && scope_.default_toolchain) return *scope_.default_toolchain;
  return scope_.tools.nvrtc.toolchains().find(fields_.toolchain);
}

LibraryBuild RequestRun::build_of(LibraryTool& tool, const std::string& wanted) const {
  if (may_not_wait()) throw Refusal(v1::NOT_CACHED, "its library is on disk");
  const bool has_nvrtc = !fields_.toolchain.empty() || !scope_.tools.nvrtc.libraries().empty();
  return tool.find(wanted, has_nvrtc ? toolchain().info.installation.library : fs::path());
}

}  // namespace kiln
