#include "server/tools/nvjitlink/failure.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/binary/ptx.h"
#include "common/launch/demangle.h"
#include "kiln/launch.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/diagnostics/ptxas_failure.h"

namespace kiln {
namespace {

using Markers = std::initializer_list<std::string_view>;

std::string error_text(const LinkOutput& output) {
  return replace_all(valid_utf8(output.standard_error + output.parts[kErrorLog].data),
                     std::string_view("\0", 1), "\n");
}

// The position of the first input that was rejected.
std::optional<size_t> rejected_input(const LinkPlan& plan, const LinkOutput& output) {
  for (size_t i = 0; i < plan.call.inputs.size() && i + 1 < output.results.size(); ++i) {
    if (output.results[i + 1] != 0) return i;
  }
  return std::nullopt;
}

std::string with_symbols_demangled(std::string_view message) {
  std::string text;
  for (size_t at = 0; (at = message.find("'_Z")) != std::string_view::npos;) {
    const std::string symbol(leading_identifier(message.substr(at + 1)));
    text.append(message.substr(0, at + 1)).append(demangled(symbol));
    message.remove_prefix(at + 1 + symbol.size());
  }
  return valid_utf8(text.append(message));
}

// One line of nvJitLink's own, such as "ERROR 9: complete", only names the call that failed.
bool names_failed_call(std::string_view line) { return line.starts_with("ERROR"); }

std::vector<v1::Diagnostic> parse_lines(std::string_view log, const std::string& rejected) {
  std::vector<v1::Diagnostic> diagnostics;
  for (std::string_view line : split(log, '\n')) {
    // What nvJitLink prints to stderr may start with a mark of its severity, such as "@E@".
    if (line.size() > 2 && line[0] == '@' && line[2] == '@') line.remove_prefix(3);
    if (names_failed_call(line) || line.starts_with("INFO: ")) continue;
    if (const size_t at = line.find("link error: "); at != std::string_view::npos)
      line.remove_prefix(at + std::string_view("link error: ").size());
    for (v1::Diagnostic& diagnostic : parse_log(line)) {
      const auto number = parse_unsigned(between(line, "ptx input, line ", ";").value_or(""));
      if (number && !rejected.empty()) {
        diagnostic.set_file(rejected);
        diagnostic.set_line(static_cast<uint32_t>(*number));
      }
      diagnostics.push_back(std::move(diagnostic));
    }
  }
  return diagnostics;
}

std::vector<v1::Diagnostic> as_reported(const LinkPlan& plan, const LinkOutput& output) {
  const std::optional<size_t> rejected = rejected_input(plan, output);
  const bool is_ptx = rejected && plan.call.inputs[*rejected].kind == v1::LinkInput::PTX;
  return parse_lines(output.parts[kInfoLog].data + "\n" + error_text(output),
                     is_ptx ? plan.caller_names[*rejected] : "");
}

std::optional<v1::Error> about_symbols(const Errors& errors, v1::ErrorCode code, Markers markers) {
  v1::Error error = make_error(code, "");
  std::vector<std::string> sentences;
  for (const v1::Diagnostic* each : errors) {
    const std::string& message = each->message();
    for (const std::string_view marker : markers) {
      const std::optional<std::string_view> symbol = between(message, marker, "'");
      const std::string name = demangled(std::string(symbol.value_or("")));
      if (!symbol || has(error.names(), name)) continue;
      error.add_names(name);
      const auto in = between(message, "' in '", "'");
      // Where it says that a duplicate was first defined may be only a declaration.
      const char* how = code == v1::UNRESOLVED_SYMBOL ? "used" : "again";
      sentences.push_back(in ? fmt::format("{} ({} in {})", name, how, *in) : name);
    }
  }
  if (sentences.empty()) return std::nullopt;
  constexpr size_t kMaxShown = 10;
  if (const size_t count = sentences.size(); count > kMaxShown) {
    sentences.resize(kMaxShown);
    sentences.push_back(fmt::format("and {} more", count - kMaxShown));
  }
  const bool unresolved = code == v1::UNRESOLVED_SYMBOL;
  error.set_message(fmt::format("{} input defines {}", unresolved ? "no" : "more than one",
                                join(sentences, ", ")));
  add_fix(error, unresolved
                     ? "add the input that does. It must be relocatable code (-rdc=true) for "
                       "this target, with the same signature and linkage (extern \"C\")"
                     : "keep one definition, or make it inline or static");
  return error;
}

// "cubin for sm_80", "LTO IR" and so on.
std::string describe_input(const LinkCall::Input& input) {
  const auto kind = static_cast<v1::LinkInput::Kind>(input.kind);
  if (kind == v1::LinkInput::PTX) return "PTX for " + read_ptx(input.data).target();
  if (kind == v1::LinkInput::LTO_IR) return "LTO IR";
  try {
    if (kind == v1::LinkInput::CUBIN) return "cubin for " + read_cubin(input.data).target();
  } catch (const Refusal&) {
    return "damaged cubin";
  }
  return lower(v1::LinkInput::Kind_Name(kind));
}

v1::Error invalid_input(const LinkPlan& plan, size_t position, std::string_view reported,
                        const std::string& target, const std::string& version) {
  v1::Error error =
      make_error(v1::INVALID_INPUT,
                 fmt::format("nvJitLink {} cannot link this {} into code for {} ({})", version,
                             describe_input(plan.call.inputs[position]), target, reported));
  error.set_file(plan.caller_names[position]);
  return error;
}

}  // namespace

int status_of(const LinkOutput& output) {
  for (const int result : output.results) {
    if (result != 0) return result;
  }
  return errors_among(parse_lines(error_text(output), "")).empty() ? 0 : -1;
}

std::vector<v1::Diagnostic> link_diagnostics(const LinkPlan& plan, const LinkOutput& output) {
  // The error says it all.
  if (!output.results.empty() && output.results[0] != 0) return {};
  std::vector<v1::Diagnostic> diagnostics = as_reported(plan, output);
  for (v1::Diagnostic& each : diagnostics) each.set_message(with_symbols_demangled(each.message()));
  return diagnostics;
}

v1::Error explain_link_failure(const LinkPlan& plan, const LinkOutput& output,
                               const std::string& target, const std::string& version) {
  const std::string text = error_text(output);
  const std::string reported = replace_all(trim(text), "\n", "; ");
  if (!output.results.empty() && output.results[0] != 0) {
    const bool about_target = contains(text, "arch");
    return make_error(about_target ? v1::UNKNOWN_TARGET : v1::INVALID_OPTION,
                      fmt::format("nvJitLink {} does not take {}: {}", version,
                                  about_target ? target : "these options", reported));
  }
  const std::vector<v1::Diagnostic> diagnostics = as_reported(plan, output);
  const Errors errors = errors_among(diagnostics);
  if (auto error = about_symbols(errors, v1::DUPLICATE_SYMBOL,
                                 {"Multiple definition of '", "Linking globals named '"})) {
    return *error;
  }
  if (const std::optional<size_t> rejected = rejected_input(plan, output)) {
    const bool too_new = contains(text, "newer version") || contains(text, "Unsupported .version");
    if (errors.empty() || too_new || contains(text, "SM version specified by .target")) {
      v1::Error error = invalid_input(
          plan, *rejected, errors.empty() ? text.substr(0, text.find('\n')) : errors[0]->message(),
          target, version);
      if (too_new)
        add_fix(error,
                "use an nvJitLink at least as new as the compiler that made it (--nvjitlink)");
      return error;
    }
    v1::Error error = explain_ptxas_failure(errors, target)
                          .value_or(error_at(*errors[0], v1::COMPILE_FAILED, errors[0]->message()));
    error.set_file(plan.caller_names[*rejected]);
    return error;
  }
  if (contains(text, "NO_MODULE_IN_PROGRAM")) {
    v1::Error error =
        make_error(v1::LINK_FAILED, "LTO was asked for, but no input is a source or has LTO IR");
    add_fix(error,
            "link without LTO, or compile the inputs with -dlto; for the kiln command, write "
            "--emit=lto-ir");
    return error;
  }
  if (errors.empty()) {
    return make_error(v1::LINK_FAILED, fmt::format("nvJitLink failed with result {}: {}",
                                                   status_of(output), reported));
  }
  if (auto error = explain_ptxas_failure(errors, target)) return *error;
  if (auto error = about_symbols(errors, v1::UNRESOLVED_SYMBOL,
                                 {"Undefined reference to '", "Unresolved extern function '",
                                  "Unresolved extern variable '"})) {
    if (plan.is_assembly)
      error->mutable_fixes(0)->set_message(
          "link it (kiln link), with an input that defines the missing symbols");
    return *error;
  }
  return make_error(v1::LINK_FAILED, with_symbols_demangled(errors[0]->message()));
}

bool needs_device_runtime(const v1::Error& error) {
  return error.code() == v1::UNRESOLVED_SYMBOL &&
         std::ranges::any_of(error.names(), [](const std::string& name) {
           return name.starts_with("cuda") || name.starts_with("__cuda");
         });
}

}  // namespace kiln
