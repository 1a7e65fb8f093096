#include "common/base/errors.h"

#include "common/base/text.h"

namespace kiln {

Refusal::Refusal(v1::Error error) : std::runtime_error(describe(error)), error_(std::move(error)) {}

Refusal::Refusal(v1::ErrorCode code, const std::string& message)
    : Refusal(make_error(code, message)) {}

std::string status_name(StatusCode code) {
  static const std::vector<std::string_view> names = split(
      "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS "
      "PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE "
      "UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED",
      ' ');
  const auto index = static_cast<size_t>(code);
  return std::string(index < names.size() ? names[index] : "UNKNOWN");
}

v1::Error make_error(v1::ErrorCode code, const std::string& message) {
  v1::Error error;
  error.set_code(code);
  error.set_message(valid_utf8(message));
  return error;
}

v1::Error make_error(v1::ErrorCode code, const std::string& message, uint64_t required,
                     uint64_t limit) {
  v1::Error error = make_error(code, message);
  error.set_required(required);
  error.set_limit(limit);
  return error;
}

void add_fix(v1::Error& error, const std::string& message) {
  error.add_fixes()->set_message(valid_utf8(message));
}

void add_fix(v1::Error& error, const std::string& message, const std::string& setting,
             uint64_t value) {
  v1::Fix& fix = *error.add_fixes();
  fix.set_message(message);
  fix.set_setting(setting);
  fix.set_value(value);
}

void check_limit(std::string_view what, uint64_t amount, uint64_t limit, const char* flag) {
  if (amount <= limit) return;
  v1::Error error = make_error(v1::LIMIT_EXCEEDED,
                               fmt::format("{} is {}, but the daemon's {} is {}", what,
                                           grouped(amount), flag, grouped(limit)),
                               amount, limit);
  error.add_names(flag);
  throw Refusal(error);
}

std::string describe(const v1::Error& error) {
  std::string text = fmt::format("error[{}]: ", v1::ErrorCode_Name(error.code()));
  if (!error.file().empty())
    text += error.file() + (error.line() == 0 ? ": " : fmt::format(":{}: ", error.line()));
  text = printable(text + error.message());

  std::vector<std::string> parts;
  for (const v1::Quantity& part : error.parts()) {
    parts.push_back(fmt::format("{} {} B", part.name(), grouped(part.value())));
  }
  if (!parts.empty()) text += "\n  " + join(parts, " + ");
  for (const v1::Fix& fix : error.fixes()) text += "\n  fix: " + printable(fix.message());
  const auto& compiled = error.fits_if_compiled_for();
  std::vector<std::string> as_it_is(error.fits_on().begin(), error.fits_on().end());
  std::erase_if(as_it_is, [&](const std::string& target) { return has(compiled, target); });
  if (!as_it_is.empty()) text += "\n  fits as it is: " + join(as_it_is, ", ");
  if (compiled.empty()) return text;
  text += "\n  fits if compiled for: " + join(compiled, ", ");
  // These targets were not compiled for, since that would make every refused launch several times
  // as slow.
  if (error.code() == v1::SHARED_MEMORY_EXCEEDED || error.code() == v1::INVALID_CLUSTER)
    text += " (by their limits alone)";
  return text;
}

}  // namespace kiln
