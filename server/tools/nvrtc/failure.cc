#include "server/tools/nvrtc/failure.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/nvrtc/call.h"
#include "server/tools/diagnostics/ptxas_failure.h"

namespace kiln {
namespace {

v1::Error missing_header(const v1::Diagnostic& where) {
  const std::string name(between(where.message(), "\"", "\"").value_or(""));
  v1::Error error = error_at(where, v1::HEADER_NOT_FOUND, fmt::format("cannot find \"{}\"", name));
  error.add_names(name);
  add_fix(error, contains(name, ".") ? "add its folder with -I, or send it as an in-memory header"
                                     : "device code has no host C++ library: see <cuda/std/...>");
  return error;
}

v1::Error failed_assertion(const v1::Diagnostic& where) {
  std::string_view message = where.message();
  if (consume(message, "static assertion failed with \"") && message.ends_with('"')) {
    message.remove_suffix(1);
  }
  return error_at(where, v1::CONSTRAINT_VIOLATED, std::string(message));
}

v1::Error invalid_option(const std::string& message) {
  v1::Error error = make_error(v1::INVALID_OPTION, message);
  if (contains(message, "--std")) add_fix(error, "use c++20, c++17, c++14, c++11 or c++03");
  return error;
}

}  // namespace

v1::Error explain_failure(int result, const std::vector<v1::Diagnostic>& diagnostics,
                          const std::string& target) {
  const Errors errors = errors_among(diagnostics);
  for (const v1::Diagnostic* error : errors) {
    if (contains(error->message(), " open source file \"")) return missing_header(*error);
  }
  if (errors.empty()) {
    return make_error(v1::COMPILE_FAILED, fmt::format("NVRTC failed with result {}", result));
  }
  // Later errors are often consequences of the first.
  const v1::Diagnostic& first = *errors[0];
  const std::string& message = first.message();
  if (result == kNvrtcInvalidOption || message.starts_with("invalid macro ") ||
      (first.file().empty() && contains(message, " option"))) {
    return invalid_option(message);
  }
  if (message.starts_with("static assertion failed")) return failed_assertion(first);
  if (std::optional<v1::Error> error = explain_ptxas_failure(errors, target)) return *error;
  if (first.file() == "__nv_name_map" && contains(message, "is undefined")) {
    v1::Error error = make_error(v1::KERNEL_NOT_FOUND, "in a name expression, " + message);
    add_fix(error, "check the spelling of the name expression (--name)");
    return error;
  }
  return error_at(first, v1::COMPILE_FAILED, message);
}

}  // namespace kiln
