#include "kiln/check.h"

#include "client/check/accept.h"
#include "client/check/baseline.h"
#include "client/check/baseline_file.h"
#include "client/check/comparison.h"
#include "client/check/gpus.h"
#include "client/check/stable_names.h"
#include "client/check/survey.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"

namespace kiln {
namespace checking {
namespace {

// Returns the GPUs to use if the request names none. With a baseline, every library must be checked
// on the same GPUs, or a library could drop support for a GPU unnoticed.
std::vector<v1::Device> default_gpus(const v1::CheckRequest& request,
                                     const std::optional<v1::Baseline>& file) {
  std::set<uint32_t> architectures;
  if (file) {
    for (const std::string& gpu : file->gpus())
      architectures.insert(parse_target(gpu).value_or(Target{}).sm);
  } else if (!request.baseline().empty() || !request.write_baseline().empty()) {
    Repeated<std::string> paths = request.paths();
    if (!request.baseline().empty()) *paths.Add() = request.baseline();
    for (const std::string& path : paths) {
      if (!fs::is_other(path)) continue;
      throw ServiceError(StatusCode::kInvalidArgument,
                         "a pipe can be read only once, so name the baseline's GPUs (--device)");
    }
    architectures = architectures_in(paths);
  }
  std::vector<v1::Device> devices(architectures.size());
  std::ranges::transform(architectures, devices.begin(), device_of_architecture);
  return devices;
}

CheckOptions options_of(const v1::CheckRequest& request, const std::optional<v1::Baseline>& file) {
  CheckOptions options{
      .driver_version = request.driver().empty() ? 0 : parse_driver(request.driver()),
      .launches = request.launches()};
  std::set<std::string> seen;
  for (const v1::Device& given : request.devices()) {
    v1::Device device = resolve_gpu(given);
    // nvidia-smi names a model once for each card.
    if (seen.insert(device.SerializeAsString()).second)
      options.devices.push_back(std::move(device));
  }
  if (options.devices.empty()) options.devices = default_gpus(request, file);
  for (v1::Device& device : options.devices) {
    if (options.driver_version != 0) device.set_driver_version(options.driver_version);
  }
  return options;
}

v1::Baseline baseline_of_build(const std::string& path, const CheckOptions& options,
                               Repeated<std::string>& warnings) {
  Repeated<std::string> paths;
  *paths.Add() = path;
  const v1::CheckResponse older = survey(paths, options);
  if (older.has_error()) {
    throw ServiceError(StatusCode::kInvalidArgument,
                       fmt::format("the baseline {} cannot be used: {}", older.error().file(),
                                   older.error().message()));
  }
  for (const v1::LibraryCheck& library : older.libraries()) {
    if (!library.has_error()) continue;
    *warnings.Add() = fmt::format("the baseline's {} adds no known gaps: {}", library.path(),
                                  library.error().message());
  }
  return baseline_of(older, paths, options);
}

bool has_kernel_for(const std::string& pattern, const v1::CheckResponse& response) {
  for (const v1::LibraryCheck& library : response.libraries()) {
    for (const v1::DeviceCheck& check : library.devices()) {
      for (const v1::CheckedKernel& kernel : check.kernels()) {
        if (matches_kernel(pattern, kernel.kernel())) return true;
      }
    }
  }
  return false;
}

void require_a_kernel_for_each(const Repeated<v1::Launch>& launches, v1::CheckResponse& response) {
  // A lone cubin's own verdicts say that it lacks a kernel.
  if (response.has_error() || response.has_artifact()) return;
  for (const v1::Launch& launch : launches) {
    if (launch.kernel().empty() || has_kernel_for(launch.kernel(), response)) continue;
    v1::Error& error = *response.mutable_error() =
        make_error(v1::KERNEL_NOT_FOUND, fmt::format("no kernel matches '{}'", launch.kernel()));
    add_fix(error, "list the kernels (--list), or match a part of a name, as in '*gemm*'");
    return;
  }
}

void mark_accepted(AcceptedGaps& accepted, v1::CheckResponse& response) {
  for (v1::LibraryCheck& library : *response.mutable_libraries()) {
    if (library.has_error()) library.set_accepted(accepted.covers_file(library.path()));
    for (v1::DeviceCheck& check : *library.mutable_devices()) {
      for (v1::CheckedKernel& kernel : *check.mutable_kernels()) {
        if (gap_of(kernel) == nullptr) continue;
        kernel.set_accepted(accepted.covers(library.path(), kernel.kernel(), check.device()));
      }
    }
  }
}

void add_warnings(const AcceptedGaps& accepted, v1::CheckResponse& response) {
  if (const int count = response.not_unpacked_size(); count > 0) {
    response.add_warnings(fmt::format(
        "not checked: {}{}; Kiln unpacks no tar files or compressed files, so unpack any that "
        "hold GPU code",
        response.not_unpacked(0),
        count > 1 ? fmt::format(" and {} more", grouped(count - 1)) : ""));
  }
  std::vector<v1::Device> checked;
  for (const v1::DeviceCheck& total : response.totals()) {
    checked.push_back(total.device());
    const v1::DeviceCheck::Counts& counts = total.counts();
    if (counts.known() > 0 && counts.failed() == 0 && counts.cubin() + counts.from_ptx() == 0) {
      response.add_warnings(fmt::format("no kernel loads on {}, but the baseline has the same gaps",
                                        device_label(total.device())));
    }
  }
  for (const std::string& warning : accepted.warnings(checked)) response.add_warnings(warning);
}

bool passes(const v1::CheckResponse& response) {
  const auto is_fatal = [&](const v1::Verdict& verdict) {
    // Other refusals are gaps of the lone cubin's kernels too, which may be accepted or known.
    return has(std::array{v1::KERNEL_NOT_FOUND, v1::NOT_LOADABLE}, verdict.error().code()) ||
           (verdict.has_error() && response.artifact().kernels().empty());
  };
  const auto is_unread = [](const v1::LibraryCheck& library) {
    return library.has_error() && !library.accepted();
  };
  const auto has_failures = [](const v1::DeviceCheck& total) {
    return total.counts().failed() > 0;
  };
  return !response.has_error() && std::ranges::none_of(response.verdicts(), is_fatal) &&
         std::ranges::none_of(response.libraries(), is_unread) &&
         std::ranges::none_of(response.totals(), has_failures);
}

v1::CheckResponse run_check(const v1::CheckRequest& request) {
  if (request.paths().empty())
    throw ServiceError(StatusCode::kInvalidArgument, "the request names no file");
  const bool compares = !request.baseline().empty();
  const bool writes = !request.write_baseline().empty();
  if (writes) check_baseline_path(request.write_baseline());
  std::optional<v1::Baseline> baseline;
  if (compares) baseline = read_baseline(request.baseline());
  const CheckOptions options = options_of(request, baseline);
  Repeated<std::string> baseline_warnings;
  if (baseline) {
    require_same_check(*baseline, valid_utf8(request.baseline()), options);
  } else if (compares) {
    baseline = baseline_of_build(request.baseline(), options, baseline_warnings);
  }

  v1::CheckResponse response = survey(request.paths(), options);
  response.mutable_warnings()->MergeFrom(baseline_warnings);
  require_a_kernel_for_each(request.launches(), response);
  AcceptedGaps accepted(request.accept());
  mark_accepted(accepted, response);
  // The comparison adds to the response, so the build is recorded first.
  std::optional<v1::Baseline> recorded;
  if (writes && !response.has_error()) recorded = baseline_of(response, request.paths(), options);
  if (!compares) baseline = recorded;

  FamilyGaps gaps;
  if (baseline && !response.has_error()) {
    compare_with_baseline(*baseline, request.paths(), options, accepted, response, gaps);
  } else {
    const auto change = compares ? v1::FamilyGap::NEW : v1::FamilyGap::CHANGE_UNSPECIFIED;
    for (const v1::LibraryCheck& library : response.libraries())
      gaps.add_failures(library, library_name(library.path()), change);
  }
  count_kernels(options.devices, response);
  gaps.write_to(response);
  add_warnings(accepted, response);
  response.set_passed(passes(response));
  if (recorded && (!compares || response.passed())) {
    write_baseline(request.write_baseline(), *recorded);
  } else if (writes) {
    response.add_warnings(recorded
                              ? "no baseline was written, since the check failed; to approve this "
                                "build, leave out --baseline and name the GPUs with --device"
                              : "no baseline was written, since the check is incomplete");
  }
  return response;
}

}  // namespace
}  // namespace checking

v1::CheckResponse check(const v1::CheckRequest& request) { return checking::run_check(request); }

}  // namespace kiln
