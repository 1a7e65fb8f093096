#include "client/run/explain/diagnose.h"

#include "client/check/triton.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"
#include "common/launch/occupancy.h"
#include "common/launch/validate.h"
#include "kiln/check.h"

namespace kiln::explaining {
namespace {

constexpr int kMaxDynamicSharedSizeBytes = 8;

v1::Verdict verdict_on(const Event& event, const v1::Launch& launch) {
  v1::Artifact artifact;
  artifact.set_target(Target{.sm = sm_of(event.device())}.name());
  artifact.set_loadable(true);
  v1::Verdict verdict = validate_kernel(artifact, event.kernel(), launch, event.device());
  if (!verdict.has_error()) return verdict;
  // What other images the program has is not known here.
  v1::Error& error = *verdict.mutable_error();
  auto& targets = *error.mutable_fits_if_compiled_for();
  targets.MergeFrom(error.fits_on());
  std::ranges::sort(targets, {}, [](const std::string& name) { return parse_target(name)->sm; });
  *error.mutable_fits_on() = targets;
  if (error.code() == v1::SHARED_MEMORY_EXCEEDED && targets.empty())
    error.set_message(error.message() + "; no GPU that Kiln knows has that much");
  return verdict;
}

// Returns a launch that can break no limit except that of shared memory.
v1::Launch launch_with_shared(const v1::Kernel& kernel, uint64_t bytes) {
  v1::Launch launch;
  launch.set_dynamic_shared_bytes(static_cast<uint32_t>(std::min<uint64_t>(bytes, UINT32_MAX)));
  *launch.mutable_grid() = *launch.mutable_cluster() = kernel.required_cluster();
  return launch;
}

v1::Error missing_opt_in(const Event& event) {
  const uint32_t fixed = event.kernel().static_shared_bytes();
  const uint32_t dynamic = event.launch().dynamic_shared_bytes();
  const uint32_t allowed = event.opted_in().max_dynamic_shared_size_bytes();
  v1::Error error = make_error(
      v1::SHARED_MEMORY_EXCEEDED,
      fmt::format(
          "{} needs {} B of shared memory per block, but may have only {} B until it opts in "
          "to more; {} allows {} B",
          event.kernel().display_name(), grouped(fixed + dynamic), grouped(fixed + allowed),
          device_label(event.device()),
          grouped(event.device().limits().shared_bytes_per_block_opt_in())),
      fixed + dynamic, fixed + allowed);
  add_shared_memory_parts(error, fixed, dynamic);
  add_fix(error,
          fmt::format("opt in before the launch: cudaFuncSetAttribute(kernel, "
                      "cudaFuncAttributeMaxDynamicSharedMemorySize, {})",
                      dynamic),
          "max_dynamic_shared_size_bytes", dynamic);
  return error;
}

v1::Error missing_cluster_opt_in(const Event& event) {
  const v1::Launch& launch = event.launch();
  const uint64_t blocks =
      volume(dims_of(launch.has_cluster() ? launch.cluster() : event.kernel().required_cluster()));
  const uint32_t portable = event.device().limits().blocks_per_cluster();
  v1::Error error = make_error(
      v1::INVALID_CLUSTER,
      fmt::format("{} has a cluster of {} blocks, but may have only {} until it opts in to more",
                  event.kernel().display_name(), blocks, portable),
      blocks, portable);
  add_fix(error,
          "opt in before the launch: cudaFuncSetAttribute(kernel, "
          "cudaFuncAttributeNonPortableClusterSizeAllowed, 1)",
          "non_portable_cluster_size_allowed", 1);
  return error;
}

std::optional<v1::Error> diagnose_load(const Event& event, const fs::path& folder) {
  const ScopedPath copy(folder / random_name());
  if (!event.load().image().empty()) write_file(copy.path(), event.load().image());
  const fs::path image = event.load().path().empty() ? copy.path() : fs::path(event.load().path());
  if (std::error_code gone; !fs::is_regular_file(image, gone)) return std::nullopt;
  v1::CheckRequest request;
  request.add_paths(image);
  *request.add_devices() = event.device();
  const v1::CheckResponse response = check(request);
  for (const v1::DeviceCheck& device : response.libraries(0).devices()) {
    for (const v1::CheckedKernel& first : device.kernels()) {
      if (!first.has_error() || first.has_chosen_image()) continue;
      std::string who = event.kernel().display_name();
      if (event.kernel().name().empty()) {
        who = first.kernel().display_name();
        if (device.kernels_size() > 1)
          who += fmt::format(" and {} more", device.kernels_size() - 1);
      }
      v1::Error error = first.error();
      error.set_message(who + ": " + error.message());
      return error;
    }
  }
  return std::nullopt;
}

v1::Error diagnose_triton(Event event) {
  const Event::Triton triton = event.triton();
  const std::string& name = event.kernel().display_name();
  if (triton.resource() == "tensor memory")
    return checking::tensor_memory_error(name, triton.required(), triton.limit(), event.device());
  if (triton.resource() == "shared memory" && event.device().has_limits()) {
    event.mutable_device()->mutable_limits()->set_shared_bytes_per_block_opt_in(
        static_cast<uint32_t>(triton.limit()));
    v1::Error error =
        verdict_on(event, launch_with_shared(event.kernel(), triton.required())).error();
    add_fix(error, "in Triton, that takes smaller block sizes or a smaller num_stages");
    if (error.has_required()) return error;
  }
  const bool threads = triton.resource() == "threads";
  v1::Error error = make_error(
      threads                                ? v1::REGISTERS_EXCEEDED
      : triton.resource() == "shared memory" ? v1::SHARED_MEMORY_EXCEEDED
                                             : v1::DRIVER_REFUSED,
      fmt::format("{} needs {} of {}, but {} allows it {}", name, grouped(triton.required()),
                  triton.resource(), device_label(event.device()), grouped(triton.limit())),
      triton.required(), triton.limit());
  if (threads) {
    add_fix(error,
            fmt::format("its registers allow a num_warps of at most {}: lower num_warps, and "
                        "Triton gives each warp more of the work",
                        triton.limit() / 32),
            "threads_per_block", triton.limit());
  }
  return error;
}

v1::Error drivers_own_error(const Event& event) {
  std::string message =
      fmt::format("on {}, {} gave {}", device_label(event.device()), event.call(), event.result());
  if (!event.kernel().name().empty()) message += " for " + event.kernel().display_name();
  if (event.has_launch()) {
    const v1::Launch& launch = event.launch();
    message += fmt::format(", with a grid of {}, a block of {} and {} B of dynamic shared memory",
                           dims_text(dims_of(launch.grid())), dims_text(dims_of(launch.block())),
                           grouped(launch.dynamic_shared_bytes()));
  } else if (event.has_opt_in()) {
    message += fmt::format(", with {} for attribute {}", event.opt_in().value(),
                           event.opt_in().attribute());
  }
  const bool no_image = event.result() == "CUDA_ERROR_NO_BINARY_FOR_GPU";
  v1::Error error = make_error(no_image ? v1::NO_KERNEL_IMAGE : v1::DRIVER_REFUSED, message);
  add_fix(error, no_image ? "run `kiln check` on its library to see which GPUs it supports"
                          : "the driver may say more: set CUDA_LOG_FILE=stderr (R570 or later)");
  return error;
}

}  // namespace

std::optional<v1::Error> diagnose_launch(const Event& event) {
  const v1::Verdict verdict = verdict_on(event, event.launch());
  if (verdict.has_error()) return verdict.error();
  if (!event.has_opted_in()) return std::nullopt;
  if (event.launch().dynamic_shared_bytes() > event.opted_in().max_dynamic_shared_size_bytes())
    return missing_opt_in(event);
  if (verdict.attributes().non_portable_cluster_size_allowed() &&
      !event.opted_in().non_portable_cluster_size_allowed()) {
    return missing_cluster_opt_in(event);
  }
  return std::nullopt;
}

std::optional<v1::Error> diagnose_opt_in(const Event& event) {
  if (event.opt_in().attribute() != kMaxDynamicSharedSizeBytes || event.opt_in().value() < 0)
    return std::nullopt;
  const v1::Verdict verdict = verdict_on(
      event, launch_with_shared(event.kernel(), static_cast<uint64_t>(event.opt_in().value())));
  return verdict.has_error() ? std::optional(verdict.error()) : std::nullopt;
}

v1::Error diagnose(Event event, const fs::path& folder) {
  *event.mutable_device() = complete_device(event.device());
  v1::Kernel& kernel = *event.mutable_kernel();
  kernel.set_display_name(kernel.name().empty() ? "a kernel" : display_name(kernel.name()));
  // The driver's limit comes from the kernel's own launch bounds only if it is lower than the
  // registers allow.
  if (kernel.max_threads_per_block() >= largest_block(kernel.registers(), event.device().limits()))
    kernel.clear_max_threads_per_block();
  std::optional<v1::Error> error;
  if (event.has_launch()) error = diagnose_launch(event);
  if (event.has_opt_in()) error = diagnose_opt_in(event);
  if (event.has_load()) error = diagnose_load(event, folder);
  if (event.has_triton()) error = diagnose_triton(event);
  if (!error) error = drivers_own_error(event);
  error->set_compute_capability(event.device().compute_capability());
  return *error;
}

}  // namespace kiln::explaining
