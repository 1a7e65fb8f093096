#include "kiln/check.h"

#include <fnmatch.h>

#include "client/check/lone_cubin.h"
#include "client/sdk/cpp/native.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"

namespace kiln {
namespace checking {
namespace {

Question question_of(const v1::CheckRequest& request) {
  if (request.paths().empty())
    throw ServiceError(StatusCode::kInvalidArgument, "the request names no file");
  Question question{.driver_version = request.driver().empty() ? 0 : parse_driver(request.driver()),
                    .launches = request.launches()};
  Repeated<v1::Device> devices = request.devices();
  resolve_native(devices);
  for (const v1::Device& given : devices) {
    v1::Device& device = question.devices.emplace_back(complete_device(given));
    if (question.driver_version != 0) device.set_driver_version(question.driver_version);
  }
  return question;
}

// The patterns of known gaps.
class Accepted {
 public:
  explicit Accepted(const Repeated<std::string>& patterns)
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
    return std::ranges::count_if(patterns_, is_match) > 0;
  }

  const std::set<std::string>& unused() const { return unused_; }

 private:
  const Repeated<std::string>& patterns_;
  std::set<std::string> unused_;
};

void count_kernels(const std::string& path, Accepted& accepted, v1::DeviceCheck& check) {
  using Kernel = v1::CheckedKernel;
  const auto count = [&](const auto& test) {
    return static_cast<uint32_t>(std::ranges::count_if(check.kernels(), test));
  };
  const auto with_status = [&](Kernel::Status status) {
    return count([&](const Kernel& kernel) { return kernel.status() == status; });
  };
  const auto is_refused = [](const Kernel& kernel) {
    return first_refusal(kernel.verdicts()) != nullptr;
  };
  const auto has_gap = [&](const Kernel& kernel) {
    return kernel.has_error() || is_refused(kernel);
  };
  for (Kernel& kernel : *check.mutable_kernels())
    kernel.set_accepted(has_gap(kernel) && accepted.covers(path, &kernel.kernel()));

  v1::DeviceCheck::Counts& counts = *check.mutable_counts();
  counts.set_cubin(with_status(Kernel::HAS_CUBIN));
  counts.set_from_ptx(with_status(Kernel::FROM_PTX));
  counts.set_no_image(with_status(Kernel::NO_IMAGE));
  counts.set_stubs(with_status(Kernel::STUB));
  counts.set_driver_too_old(with_status(Kernel::DRIVER_TOO_OLD));
  counts.set_refused(count(is_refused));
  counts.set_idle(count([](const Kernel& kernel) {
    return !kernel.has_error() && !kernel.kernel().real_code_in().empty();
  }));
  counts.set_accepted(count(&Kernel::accepted));
  counts.set_failed(count(has_gap) - counts.accepted());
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
      : request_(request), question_(question_of(request)), accepted_(request.accept()) {}

  v1::CheckResponse run() {
    for (const std::string& path : request_.paths()) check_path(path);
    if (!response_.has_artifact()) require_a_kernel_for_each_launch();
    for (const std::string& pattern : accepted_.unused())
      response_.add_warnings(fmt::format("the accepted pattern '{}' matches no gap", pattern));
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
      // A member's path goes on from its archive's.
      const bool is_member = binary.path.starts_with(valid_utf8(path.native()) + "/");
      LibraryAnswer answer = check_library(binary, question_);
      if (!answer.warning.empty()) response_.add_warnings(answer.warning);
      const bool lone_cubin = alone && !is_member && binary.kind == v1::LinkInput::CUBIN;
      if (lone_cubin) validate_lone_cubin(binary, question_, response_);
      if (answer.has_kernels || lone_cubin) {
        add(std::move(answer.check));
      } else if (!answer.not_checked && (is_member || fs::is_directory(path))) {
        response_.add_none_found(binary.path);
      }
      if (answer.not_checked) fail(binary.path, *answer.not_checked);
    };
    Walker(visit, [&](const std::string& shown, const v1::Error& error) {
      fail(shown, error);
    }).walk(path);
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
  const Question question_;
  Accepted accepted_;
  v1::CheckResponse response_;
  bool has_kernels_ = false;
};

}  // namespace
}  // namespace checking

v1::CheckResponse check(const v1::CheckRequest& request) { return checking::Check(request).run(); }

}  // namespace kiln
