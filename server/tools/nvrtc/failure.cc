#include "server/tools/nvrtc/failure.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/demangle.h"
#include "common/nvrtc/call.h"
#include "server/tools/diagnostics/ptxas_failure.h"
#include "server/tools/nvrtc/stand_ins.h"

namespace kiln {
namespace {

v1::Error missing_header(const v1::Diagnostic& where) {
  const std::string name(between(where.message(), "\"", "\"").value_or(""));
  v1::Error error = error_at(where, v1::HEADER_NOT_FOUND, fmt::format("cannot find \"{}\"", name));
  error.add_names(name);
  add_fix(error, contains(name, ".") && !is_host_header(name)
                     ? "add its folder with -I, or send it as an in-memory header"
                     : kNoHostLibraryFix);
  return error;
}

constexpr std::string_view kNewerDialectFix =
    "use -std=c++17 or later; for the kiln command, write --option=-std=c++17";

// What a message's words are enough to advise on.
constexpr std::pair<std::string_view, std::string_view> kFixes[] = {
    {"\"__shfl\" is undefined", "it was replaced by __shfl_sync(mask, ...)"},
    {"\"__shfl_up\" is undefined", "it was replaced by __shfl_up_sync(mask, ...)"},
    {"\"__shfl_down\" is undefined", "it was replaced by __shfl_down_sync(mask, ...)"},
    {"\"__shfl_xor\" is undefined", "it was replaced by __shfl_xor_sync(mask, ...)"},
    {"\"__ballot\" is undefined", "it was replaced by __ballot_sync(mask, ...)"},
    {"\"__any\" is undefined", "it was replaced by __any_sync(mask, ...)"},
    {"\"__all\" is undefined", "it was replaced by __all_sync(mask, ...)"},
    {"texture is not a template",
     "texture references are gone since CUDA 12: use a texture object (cudaTextureObject_t)"},
    {"surface is not a template",
     "surface references are gone since CUDA 12: use a surface object (cudaSurfaceObject_t)"},
    {"required runtime APIs are not declared",
     "a kernel that launches another needs -rdc=true and then a link; `kiln link` does both"},
    {"cannot be specialized in the current scope",
     "std's templates are libcu++'s here, so write `template <> struct std::NAME<T>` outside any "
     "namespace"},
    {"requires at least C++ 17", kNewerDialectFix},
    {"requires at least C++17", kNewerDialectFix},
};

constexpr std::pair<std::string_view, std::string_view> kLookAlikes[] = {
    {"\u00a0", "a no-break space (U+00A0)"},
    {"\u202f", "a narrow no-break space (U+202F)"},
    {"\u200b", "a zero-width space (U+200B)"},
    {"\u3000", "an ideographic space (U+3000)"},
    {"\ufeff", "a byte-order mark (U+FEFF)"},
    {"\u2013", "an en dash (U+2013)"},
    {"\u2014", "an em dash (U+2014)"},
    {"\u2212", "a minus sign (U+2212)"},
    {"\u2018", "a curly quote (U+2018)"},
    {"\u2019", "a curly quote (U+2019)"},
    {"\u201c", "a curly quote (U+201C)"},
    {"\u201d", "a curly quote (U+201D)"},
    {"\u00d7", "a multiplication sign (U+00D7)"},
    {"\uff1b", "a full-width semicolon (U+FF1B)"},
    {"\ufffd", "a byte that is not UTF-8"}};

void name_foreign_character(const v1::Diagnostic& where, v1::Error& error) {
  const std::string_view line = source_line_of(where);
  const std::string_view code = line.substr(0, std::min(line.find("//"), line.find("/*")));
  const auto is_foreign = [](char c) { return static_cast<unsigned char>(c) >= 0x80; };
  const auto first = std::ranges::find_if(code, is_foreign);
  if (first == code.end()) return;
  const std::string_view run(first, std::find_if_not(first, code.end(), is_foreign));
  std::string name = fmt::format("'{}'", run);
  for (const auto& [character, description] : kLookAlikes) {
    if (run.starts_with(character)) name = description;
  }
  error.set_message(fmt::format("{}: the line has {}", error.message(), name));
  add_fix(error, "type it again as plain ASCII");
}

v1::Error unresolved_function(const v1::Diagnostic& where) {
  const std::string name = demangled(std::string(between(where.message(), "'", "'").value_or("")));
  v1::Error error = error_at(where, v1::COMPILE_FAILED, name + " is called, but only declared");
  error.add_names(valid_utf8(name));
  add_fix(error, "define it, or link with the source that does (kiln link)");
  return error;
}

v1::Error plain_failure(const v1::Diagnostic& first) {
  const std::string& message = first.message();
  if (message.starts_with("Unresolved extern function")) return unresolved_function(first);
  // NVRTC's own advice often cannot work, so it is left to a trial.
  v1::Error error = error_at(first, v1::COMPILE_FAILED,
                             message.substr(0, message.find(" Consider using -default-device")));
  for (const auto& [words, fix] : kFixes) {
    if (contains(message, words)) add_fix(error, std::string(fix));
  }
  if (contains(message, "unrecognized token") || contains(message, "character"))
    name_foreign_character(first, error);
  if (message.ends_with("\" is ambiguous") &&
      has_host_layout(between(message, "\"", "\"").value_or(""))) {
    add_fix(error, "libcu++ has it too, so after `using namespace std` write std:: before it");
  }
  if (contains(first.context(), "cuda::std::") && contains(first.context(), "(declared at line") &&
      message.starts_with("more than one instance of overloaded function")) {
    add_fix(error,
            "libcu++ has it too, so after `using namespace std` write std:: or :: before it");
  }
  return error;
}

v1::Error failed_assertion(const v1::Diagnostic& where) {
  std::string_view message = where.message();
  if (consume(message, "static assertion failed with \"") && message.ends_with('"')) {
    message.remove_suffix(1);
  }
  return error_at(where, v1::CONSTRAINT_VIOLATED,
                  message.empty() ? "static assertion failed" : std::string(message));
}

v1::Error invalid_option(const std::string& message) {
  v1::Error error = make_error(v1::INVALID_OPTION, message);
  // Naming the option or the macro lets a client point at the place where its user wrote it.
  if (std::string_view macro = message; consume(macro, "invalid macro definition: ")) {
    error.add_names(std::string(macro.substr(0, macro.find('='))));
  } else if (const size_t at = message.find("--"); at != std::string::npos) {
    error.add_names(message.substr(at, message.find_first_of(" (='", at) - at));
  }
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
  return plain_failure(first);
}

void put_cause_first(std::vector<v1::Diagnostic>& diagnostics) {
  const auto first =
      std::ranges::find(diagnostics, v1::Diagnostic::ERROR, &v1::Diagnostic::severity);
  const auto on_its_line = [&](std::string_view one, std::string_view other) {
    return std::find_if(first, diagnostics.end(), [&](const v1::Diagnostic& each) {
      return each.file() == first->file() && each.line() == first->line() &&
             (contains(each.message(), one) || contains(each.message(), other));
    });
  };
  const auto effect = on_its_line("incomplete type \"void\"", "\"__global__\" does not apply");
  const auto cause = on_its_line("\" is undefined", "\" has no member");
  if (effect < cause && cause != diagnostics.end()) std::rotate(first, cause, cause + 1);
}

std::string_view source_line_of(const v1::Diagnostic& diagnostic) {
  // It is the one above the caret.
  const std::vector<std::string_view> lines = split(diagnostic.context(), '\n');
  for (size_t i = 1; i < lines.size(); ++i) {
    if (trim(lines[i]) == "^") return lines[i - 1];
  }
  return "";
}

}  // namespace kiln
