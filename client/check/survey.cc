#include "client/check/survey.h"

#include "client/check/gpus.h"
#include "client/check/lone_cubin.h"
#include "common/base/check.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "common/launch/compatibility.h"

namespace kiln::checking {
namespace {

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

class Survey {
 public:
  Survey(const Repeated<std::string>& paths, const CheckOptions& options)
      : paths_(paths), options_(options) {}

  v1::CheckResponse run() {
    for (const std::string& path : paths_) check_path(path);
    // Every path adds a library, if only to say that no kernel was found.
    KILN_CHECK(!response_.libraries().empty());
    if (!has_kernels_) *response_.mutable_error() = response_.libraries(0).error();
    return std::move(response_);
  }

 private:
  void check_path(const fs::path& path) {
    const int libraries = response_.libraries_size();
    const std::string shown = valid_utf8(path.native());
    const auto visit = [&](const Binary& binary) {
      // The path of an archive's member starts with the archive's path.
      const bool is_within = binary.path.starts_with(shown + "/") || fs::is_directory(path);
      LibraryResult result = check_library(binary, options_);
      if (!result.warning.empty()) response_.add_warnings(result.warning);
      const bool lone_cubin =
          paths_.size() == 1 && !is_within && binary.kind == v1::LinkInput::CUBIN;
      if (lone_cubin) validate_lone_cubin(binary, options_, response_);
      if (result.has_kernels || lone_cubin) {
        has_kernels_ = true;
        *response_.add_libraries() = std::move(result.check);
      } else if (!result.not_checked && is_within) {
        response_.add_none_found(binary.path);
      }
      if (result.not_checked) fail(binary.path, *result.not_checked);
    };
    const auto pass_over = [&](const std::string& archive) {
      if (archive != shown) response_.add_not_unpacked(archive);
    };
    walk(path, {visit, std::bind_front(&Survey::fail, this), pass_over});
    if (response_.libraries_size() == libraries) fail(shown, none_found_error(path));
  }

  void fail(const std::string& path, const v1::Error& error) {
    v1::LibraryCheck& library = *response_.add_libraries();
    library.set_path(path);
    *library.mutable_error() = error;
    library.mutable_error()->set_file(path);
  }

  const Repeated<std::string>& paths_;
  const CheckOptions& options_;
  v1::CheckResponse response_;
  bool has_kernels_ = false;
};

}  // namespace

v1::CheckResponse survey(const Repeated<std::string>& paths, const CheckOptions& options) {
  return Survey(paths, options).run();
}

std::set<uint32_t> architectures_in(const Repeated<std::string>& paths) {
  std::vector<uint32_t> candidates = {future_architecture()};
  for (const Architecture& architecture : architectures()) {
    if (architecture.suggested) candidates.push_back(architecture.sm);
  }
  std::set<uint32_t> served;
  const auto visit = [&](const Binary& binary) {
    for (const Target& target : targets_in(binary)) {
      served.insert(target.sm);
      for (const uint32_t sm : candidates) {
        if (runs_on(target, sm)) served.insert(sm);
      }
    }
  };
  const auto ignore = [](const auto&...) {};
  for (const std::string& path : paths) walk(path, {visit, ignore, ignore});
  return served;
}

}  // namespace kiln::checking
