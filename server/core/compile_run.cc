#include "server/core/compile_run.h"

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "server/core/results.h"
#include "server/tools/nvrtc/normalise.h"

namespace kiln {
namespace {

std::optional<Target> target_in_options(const v1::Program& program) {
  return target_in(parse_options({program.options().begin(), program.options().end()}));
}

// Sets the result's target and device. Returns nothing where NVRTC is left to choose.
std::optional<Target> resolve_target(const v1::CompileRequest& request, int index,
                                     v1::TargetResult& result) {
  std::optional<Target> target;
  if (index < request.targets_size()) {
    result.set_target(request.targets(index));
    target = parse_target(request.targets(index));
    if (!target) *result.mutable_device() = device_named(request.targets(index));
  } else if (!request.target_devices().empty()) {
    const v1::Device& given = request.target_devices(index - request.targets_size());
    result.set_target(given.name());
    *result.mutable_device() = complete_device(given);
  } else {
    target = target_in_options(request.program());
  }
  if (result.has_device()) {
    // An -arch option may ask for less than the GPU has.
    const uint32_t sm = sm_of(result.device());
    target = target_in_options(request.program());
    if (!target || target->sm != sm) target = most_specific_target(sm);
    target->is_virtual = false;
  } else if (target) {
    *result.mutable_device() = device_of_architecture(target->sm);
  }
  if (target) result.set_target(target->name());
  return target;
}

std::string summarised(std::string_view value) {
  constexpr size_t kLongest = 200;
  if (value.size() <= kLongest && !contains(value, "\n")) return valid_utf8(value);
  return fmt::format("{} B, SHA-256 {}", value.size(), to_hex(sha256(value)));
}

}  // namespace

void check_count(std::string_view what, uint64_t count, uint64_t limit, const char* flag) {
  try {
    check_limit(what, count, limit, flag);
  } catch (const Refusal& refusal) {
    throw ServiceError(StatusCode::kResourceExhausted, refusal.error().message());
  }
}

CompileRun::CompileRun(CallScope& scope, const v1::CompileRequest& request,
                       v1::Priority unspecified)
    : scope_(scope),
      request_(request),
      interactive_(
          (request.priority() == v1::PRIORITY_UNSPECIFIED ? unspecified : request.priority()) !=
          v1::BULK) {
  const auto malformed = [](const char* problem) {
    throw ServiceError(StatusCode::kInvalidArgument, problem);
  };
  if (!request.has_program()) malformed("the request has no program");
  if (!v1::OutputKind_IsValid(request.output()))
    malformed("the output kind is not one that this release knows");
  if (request.targets().empty() && request.target_devices().empty() && !request.strict() &&
      !target_in_options(request.program())) {
    malformed("the request names no target");
  }
  const Limits& limits = scope.compiler.limits();
  check_count("the number of targets", targets(), limits.batch, "--max-batch");
  check_count(
      "the number of launch checks",
      targets() * std::max(1, request.devices_size()) * std::max(1, request.launches_size()),
      limits.checks, "--max-checks");
}

size_t CompileRun::targets() const {
  return std::max(1, request_.targets_size() + request_.target_devices_size());
}

Plan CompileRun::plan_for(size_t index, Toolchain& toolchain, v1::TargetResult& result) const {
  const std::optional<Target> target = resolve_target(request_, static_cast<int>(index), result);
  // Before the compile, so that a misspelt device costs no time.
  for (const v1::Device& device : request_.devices()) complete_device(device);
  return make_plan(request_.program(), target, request_.output(), request_.strict(), toolchain.info,
                   scope_.compiler.limits());
}

Toolchain& CompileRun::toolchain() const {
  if (request_.toolchain().empty() && scope_.default_toolchain) return *scope_.default_toolchain;
  return scope_.compiler.toolchains().find(request_.toolchain());
}

Found CompileRun::compile(const Plan& plan, Toolchain& toolchain, FileView& files) {
  return scope_.cache.compile_once(plan, files, *this, [&](const Demand& demand) {
    const Semaphore::Hold turn(scope_.compiles, 1);
    return scope_.compiler.compile(plan, toolchain, files, demand);
  });
}

bool CompileRun::answer(size_t index, Reach reach, v1::TargetResult& result) {
  try {
    if (index < static_cast<size_t>(request_.targets_size()))
      result.set_target(request_.targets(static_cast<int>(index)));
    Toolchain& toolchain = this->toolchain();
    const Plan plan = plan_for(index, toolchain, result);
    FileView files(plan, scope_.files, toolchain.headers, scope_.compiler.blobs());
    if (reach == Reach::kMemory) files.keep_off_disk();

    // Only whoever would compile asks the shared tier, so that it is asked once.
    const bool compiles =
        reach == Reach::kCompiler && !request_.cache_only() && !request_.has_offered_files();
    Found found = scope_.cache.find(plan.key, files, compiles ? Reach::kDisk : reach);
    if (!found.entry && compiles) found = compile(plan, toolchain, files);
    if (!found.entry && reach != Reach::kCompiler) return false;
    if (!found.entry) throw Refusal(v1::NOT_CACHED, plan.caller_name + " is not in the cache");
    result.set_origin(found.origin);
    result.set_not_cached_reason(found.not_cached_reason);
    fill_result(request_, plan, *found.entry, result);
  } catch (const Refusal& refusal) {
    result.clear_artifact();
    *result.mutable_error() = refusal.error();
  }
  return true;
}

bool CompileRun::run(Reach reach, v1::CompileResponse& response) {
  for (size_t i = 0; i < targets(); ++i) response.add_results();
  const auto result_at = [&](size_t i) -> v1::TargetResult& {
    return *response.mutable_results(static_cast<int>(i));
  };
  if (reach == Reach::kCompiler) {
    parallel_for(targets(), scope_.compiler.scheduler().slots(),
                 [&](size_t i) { answer(i, reach, result_at(i)); });
  } else {
    for (size_t i = 0; i < targets(); ++i) {
      if (!answer(i, reach, result_at(i))) return false;
    }
  }
  for (const v1::TargetResult& result : response.results()) count(result);
  return true;
}

v1::TargetResult CompileRun::run_one(size_t index) {
  v1::TargetResult result;
  answer(index, Reach::kCompiler, result);
  count(result);
  return result;
}

void CompileRun::count(const v1::TargetResult& result) {
  Counters& counters = scope_.counters;
  switch (result.origin()) {
    case v1::MEMORY: ++counters.memory_hits; break;
    case v1::DISK: ++counters.disk_hits; break;
    case v1::REMOTE: ++counters.remote_hits; break;
    case v1::JOINED: ++counters.joined; break;
    default: return;
  }
  counters.saved_seconds += result.artifact().compile_seconds();
}

v1::Explanation CompileRun::explain(size_t index) {
  v1::Explanation explanation;
  v1::TargetResult resolved;
  try {
    Toolchain& toolchain = this->toolchain();
    const Plan plan = plan_for(index, toolchain, resolved);
    explanation.set_request_key(to_hex(plan.key));
    for (const auto& [name, value] : key_fields(plan)) {
      v1::Explanation::Field& field = *explanation.add_key_fields();
      field.set_name(std::string(name));
      field.set_value(summarised(value));
    }
    explanation.set_program_name(plan.call.name);
    explanation.mutable_effective_options()->Add(plan.call.options.begin(),
                                                 plan.call.options.end());
    explanation.mutable_diagnostics()->Add(plan.notes.begin(), plan.notes.end());
    for (const Mount& mount : plan.paths.mounts) {
      v1::Explanation::Folder& folder = *explanation.add_folders();
      folder.set_seen_as(valid_utf8(mount.seen));
      folder.set_path(valid_utf8(mount.real));
    }

    FileView files(plan, scope_.files, toolchain.headers, scope_.compiler.blobs());
    SharedEntry entry = scope_.cache.find(plan.key, files, Reach::kShared).entry;
    explanation.set_cached(entry != nullptr);
    const Reasons reasons = scope_.compiler.reasons_for(plan);
    if (!entry) explanation.set_not_cached_reason(valid_utf8(reasons.not_cached));
    explanation.set_no_pch_reason(valid_utf8(plan.paths.shown(reasons.no_pch)));
    if (entry) {
      explanation.set_artifact_id(entry->artifact.id());
      explanation.set_used_pch(entry->used_pch);
      // Release 1.0 gave strict mode no seed.
      if (plan.strict && !entry->marked && plan.call.options.size() > plan.keyed_options)
        explanation.mutable_effective_options()->RemoveLast();
      for (const LookUp& look_up : entry->manifest) {
        v1::Explanation::LookUp& listed = *explanation.add_look_ups();
        listed.set_path(valid_utf8(plan.shown_file(look_up.path)));
        listed.set_sha256(to_hex(look_up.sha256));
      }
    } else if ((entry = scope_.cache.newest_local(plan.key))) {
      for (const size_t changed : files.changes(entry->manifest)) {
        explanation.add_changed_files(valid_utf8(plan.shown_file(entry->manifest[changed].path)));
      }
    }
  } catch (const Refusal& refusal) {
    *explanation.mutable_error() = refusal.error();
  }
  explanation.set_target(resolved.target());
  return explanation;
}

}  // namespace kiln
