#include "kiln/check.h"

#include <fnmatch.h>

#include "client/check/lone_cubin.h"
#include "client/sdk/cpp/native.h"
#include "common/base/check.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"

namespace kiln {
namespace checking {
namespace {

CheckOptions options_of(const v1::CheckRequest& request) {
  if (request.paths().empty())
    throw ServiceError(StatusCode::kInvalidArgument, "the request names no file");
  CheckOptions options{
      .driver_version = request.driver().empty() ? 0 : parse_driver(request.driver()),
      .launches = request.launches()};
  Repeated<v1::Device> devices = request.devices();
  resolve_native(devices);
  for (const v1::Device& given : devices) {
    v1::Device& device = options.devices.emplace_back(complete_device(given));
    if (options.driver_version != 0) device.set_driver_version(options.driver_version);
  }
  return options;
}

// The patterns of --accept, which name the kernels and files whose gaps are known.
class AcceptedGaps {
 public:
  explicit AcceptedGaps(const Repeated<std::string>& patterns)
      : patterns_(patterns), unused_(patterns.begin(), patterns.end()) {}

  bool covers(const std::string& path, const v1::Kernel* kernel) {
    const auto is_match = [&](const std::string& pattern) {
      const auto matches = [&](const std::string& name) {
        return ::fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
      };
      const bool found = matches(path) || matches(fs::path(path).filename()) ||
                         (kernel != nullptr && matches_kernel(pattern, *kernel));
      if (found) unused_.erase(pattern);
      return found;
    };
    // Every pattern is tried, so that each match is marked as used.
    return std::ranges::count_if(patterns_, is_match) > 0;
  }

  const std::set<std::string>& unused() const { return unused_; }

 private:
  const Repeated<std::string>& patterns_;
  std::set<std::string> unused_;
};

void count_kernels(const std::string& path, AcceptedGaps& accepted, v1::DeviceCheck& check) {
  using Kernel = v1::CheckedKernel;
  std::map<Kernel::Status, uint32_t> by_status;
  v1::DeviceCheck::Counts& counts = *check.mutable_counts();
  for (Kernel& kernel : *check.mutable_kernels()) {
    ++by_status[kernel.status()];
    const bool refused = first_refusal(kernel.verdicts()) != nullptr;
    if (refused) counts.set_refused(counts.refused() + 1);
    if (!kernel.has_error() && !kernel.kernel().real_code_in().empty())
      counts.set_idle(counts.idle() + 1);
    if (!kernel.has_error() && !refused) continue;
    kernel.set_accepted(accepted.covers(path, &kernel.kernel()));
    kernel.accepted() ? counts.set_accepted(counts.accepted() + 1)
                      : counts.set_failed(counts.failed() + 1);
  }
  counts.set_cubin(by_status[Kernel::HAS_CUBIN]);
  counts.set_from_ptx(by_status[Kernel::FROM_PTX]);
  counts.set_no_image(by_status[Kernel::NO_IMAGE]);
  counts.set_stubs(by_status[Kernel::STUB]);
  counts.set_driver_too_old(by_status[Kernel::DRIVER_TOO_OLD]);
}

v1::Error none_found_error(const fs::path& path) {
  v1::Error error = make_error(
      v1::INVALID_CUBIN, "no kernel was found in it, so nothing is known of what it will run");
  const std::string extension = path.extension();
  if (std::error_code unreadable; fs::is_empty(path, unreadable)) {
    error.set_message("it is empty");
  } else if (has(std::array{".cu", ".cuh"}, extension)) {
    add_fix(error, "`kiln compile` checks source");
  } else if (has(std::array{".gz", ".tgz", ".bz2", ".xz", ".zst", ".tar", ".deb", ".rpm", ".conda"},
                 extension)) {
    add_fix(error, "unpack it first: of archives, Kiln reads zip files, wheels and .a files");
  } else {
    add_fix(error,
            "if its kernels are LTO IR, hidden or compiled at run time, see what the driver "
            "refuses with `kiln run --explain`");
  }
  return error;
}

class Check {
 public:
  explicit Check(const v1::CheckRequest& request)
      : request_(request), options_(options_of(request)), accepted_(request.accept()) {}

  v1::CheckResponse run() {
    for (const std::string& path : request_.paths()) check_path(path);
    if (!response_.has_artifact()) require_a_kernel_for_each_launch();
    for (const std::string& pattern : accepted_.unused())
      response_.add_warnings(fmt::format("the accepted pattern '{}' matches no gap", pattern));
    // Every path adds a library, if only to say that no kernel was found.
    KILN_CHECK(!response_.libraries().empty());
    if (!has_kernels_ && !response_.has_artifact())
      *response_.mutable_error() = response_.libraries(0).error();
    response_.set_passed(passes());
    return std::move(response_);
  }

 private:
  void check_path(const fs::path& path) {
    const int libraries = response_.libraries_size();
    const bool alone = request_.paths_size() == 1 && !fs::is_directory(path);
    const auto visit = [&](const Binary& binary) {
      // The path of an archive's member starts with the archive's path.
      const bool is_member = binary.path.starts_with(valid_utf8(path.native()) + "/");
      LibraryResult result = check_library(binary, options_);
      if (!result.warning.empty()) response_.add_warnings(result.warning);
      const bool lone_cubin = alone && !is_member && binary.kind == v1::LinkInput::CUBIN;
      if (lone_cubin) validate_lone_cubin(binary, options_, response_);
      if (result.has_kernels || lone_cubin) {
        add(std::move(result.check));
      } else if (!result.not_checked && (is_member || fs::is_directory(path))) {
        response_.add_none_found(binary.path);
      }
      if (result.not_checked) fail(binary.path, *result.not_checked);
    };
    walk(path, visit, std::bind_front(&Check::fail, this));
    if (response_.libraries_size() == libraries)
      fail(valid_utf8(path.native()), none_found_error(path));
  }

  void add(v1::LibraryCheck library) {
    has_kernels_ = true;
    for (v1::DeviceCheck& check : *library.mutable_devices())
      count_kernels(library.path(), accepted_, check);
    *response_.add_libraries() = std::move(library);
  }

  void fail(const std::string& path, const v1::Error& error) {
    v1::LibraryCheck& library = *response_.add_libraries();
    library.set_path(path);
    *library.mutable_error() = error;
    library.mutable_error()->set_file(path);
    library.set_accepted(accepted_.covers(path, nullptr));
  }

  bool has_kernel_for(const std::string& pattern) const {
    for (const v1::LibraryCheck& library : response_.libraries()) {
      for (const v1::DeviceCheck& check : library.devices()) {
        for (const v1::CheckedKernel& kernel : check.kernels()) {
          if (matches_kernel(pattern, kernel.kernel())) return true;
        }
      }
    }
    return false;
  }

  void require_a_kernel_for_each_launch() {
    for (const v1::Launch& launch : request_.launches()) {
      if (launch.kernel().empty() || has_kernel_for(launch.kernel())) continue;
      v1::Error& error = *response_.mutable_error() =
          make_error(v1::KERNEL_NOT_FOUND, fmt::format("no kernel matches '{}'", launch.kernel()));
      add_fix(error, "list the kernels (--list), or match a part of a name, as in '*gemm*'");
      return;
    }
  }

  bool passes() const {
    for (const v1::Verdict& verdict : response_.verdicts()) {
      // The kernels' own refusals are counted below, where they can be accepted.
      if (has(std::array{v1::KERNEL_NOT_FOUND, v1::NOT_LOADABLE}, verdict.error().code()) ||
          (verdict.has_error() && request_.accept().empty())) {
        return false;
      }
    }
    for (const v1::LibraryCheck& library : response_.libraries()) {
      if (library.has_error() && !library.accepted()) return false;
      for (const v1::DeviceCheck& check : library.devices()) {
        if (check.counts().failed() > 0) return false;
      }
    }
    return !response_.has_error();
  }

  const v1::CheckRequest& request_;
  const CheckOptions options_;
  AcceptedGaps accepted_;
  v1::CheckResponse response_;
  bool has_kernels_ = false;
};

}  // namespace
}  // namespace checking

v1::CheckResponse check(const v1::CheckRequest& request) { return checking::Check(request).run(); }

}  // namespace kiln
