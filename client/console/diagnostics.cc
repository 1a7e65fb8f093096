#include "client/console/diagnostics.h"

#include "client/console/print.h"
#include "common/base/text.h"
#include "kiln/errors.h"

namespace kiln::cli {
namespace {

constexpr size_t kMaxLineLength = 160;
constexpr size_t kMaxMessageLength = 400;
constexpr int kMaxWarnings = 6;
constexpr int kMaxFurtherErrors = 3;

// Returns the source lines under a diagnostic. Each is indented, so that source text cannot be
// mistaken for a diagnostic.
std::string context_of(const v1::Diagnostic& diagnostic, bool full_log) {
  std::vector<std::string_view> lines = split(diagnostic.context(), '\n');
  const auto caret = std::ranges::find(lines, "^", trim);
  if (!full_log) {
    const bool has_source = caret != lines.end() && caret != lines.begin();
    lines = has_source ? std::vector(caret - 1, caret + 1) : std::vector<std::string_view>();
    if (has_source && lines[1].size() > kMaxLineLength) lines.pop_back();
  }
  std::string text;
  for (const std::string_view line : lines)
    text += fmt::format("\n{}{}", line[0] == ' ' ? "" : "  ",
                        shortened(line, full_log ? SIZE_MAX : kMaxLineLength));
  return text;
}

void print_diagnostic(const v1::Diagnostic& diagnostic, bool full_log) {
  print_error(shortened(heading_of(diagnostic), full_log ? SIZE_MAX : kMaxMessageLength) +
              context_of(diagnostic, full_log));
}

void note_omitted(int count) {
  if (count > 0)
    print_error(fmt::format("note: --full-log shows {} more from the compiler", count));
}

}  // namespace

std::string heading_of(const v1::Diagnostic& diagnostic) {
  return printable(fmt::format(
      "{}{}: {}",
      diagnostic.file().empty() ? "" : fmt::format("{}:{}: ", diagnostic.file(), diagnostic.line()),
      lower(v1::Diagnostic::Severity_Name(diagnostic.severity())), diagnostic.message()));
}

void print_diagnostics(const Repeated<v1::Diagnostic>& diagnostics, bool full_log) {
  int located = 0;
  for (const v1::Diagnostic& diagnostic : diagnostics) {
    // A diagnostic with no file is about an option, or was asked for, as by -Xptxas=-v.
    const bool whole = full_log || diagnostic.file().empty();
    if (whole || ++located <= kMaxWarnings) print_diagnostic(diagnostic, whole);
  }
  note_omitted(located - kMaxWarnings);
}

void print_failure(const v1::Error& error, const Repeated<v1::Diagnostic>& diagnostics,
                   bool full_log) {
  const auto cause = std::ranges::find_if(diagnostics, [&](const v1::Diagnostic& each) {
    return each.severity() == v1::Diagnostic::ERROR && each.file() == error.file() &&
           each.line() == error.line();
  });
  v1::Error brief = error;
  if (!full_log && error.code() == v1::COMPILE_FAILED)
    brief.set_message(shortened(error.message(), kMaxMessageLength));
  std::string text = describe(brief);
  if (cause != diagnostics.end())
    text.insert(std::min(text.find('\n'), text.size()), context_of(*cause, false));
  print_error(text);
  if (full_log) return print_diagnostics(diagnostics, true);

  // Where the cause is known, later errors are mostly its consequences.
  int errors_to_show =
      error.code() == v1::COMPILE_FAILED && error.fixes().empty() ? kMaxFurtherErrors : 0;
  int omitted = 0;
  for (auto each = diagnostics.begin(); each != diagnostics.end(); ++each) {
    if (each == cause) continue;
    const bool is_error = each->severity() == v1::Diagnostic::ERROR;
    const bool about_option =
        !is_error && each->file().empty() && each->message().starts_with('\'');
    if (about_option || (is_error && errors_to_show-- > 0)) {
      print_diagnostic(*each, false);
    } else {
      ++omitted;
    }
  }
  note_omitted(omitted);
}

}  // namespace kiln::cli
