#include "client/console/diagnostics.h"

#include "client/console/print.h"
#include "common/base/text.h"
#include "kiln/errors.h"

namespace kiln::cli {
namespace {

constexpr size_t kLongestLine = 160;
constexpr size_t kLongestMessage = 400;
constexpr int kMaxWarnings = 6;
constexpr int kMaxFurtherErrors = 3;

// Each line is indented, so that none passes for a diagnostic.
std::string context_of(const v1::Diagnostic& diagnostic, bool full_log) {
  std::vector<std::string_view> lines = split(diagnostic.context(), '\n');
  const auto caret = std::ranges::find(lines, "^", trim);
  if (!full_log) {
    const bool has_source = caret != lines.end() && caret != lines.begin();
    lines = has_source ? std::vector(caret - 1, caret + 1) : std::vector<std::string_view>();
    if (has_source && lines[1].size() > kLongestLine) lines.pop_back();
  }
  std::string text;
  for (const std::string_view line : lines)
    text += fmt::format("\n{}{}", line[0] == ' ' ? "" : "  ",
                        shortened(line, full_log ? SIZE_MAX : kLongestLine));
  return text;
}

void print_one(const v1::Diagnostic& diagnostic, bool full_log) {
  print_error(shortened(heading_of(diagnostic), full_log ? SIZE_MAX : kLongestMessage) +
              context_of(diagnostic, full_log));
}

void note_the_rest(int count) {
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
    // Those with no file are about options, or were asked for, as by -Xptxas=-v.
    const bool whole = full_log || diagnostic.file().empty();
    if (whole || ++located <= kMaxWarnings) print_one(diagnostic, whole);
  }
  note_the_rest(located - kMaxWarnings);
}

void print_failure(const v1::Error& error, const Repeated<v1::Diagnostic>& diagnostics,
                   bool full_log) {
  const auto cause = std::ranges::find_if(diagnostics, [&](const v1::Diagnostic& each) {
    return each.severity() == v1::Diagnostic::ERROR && each.file() == error.file() &&
           each.line() == error.line();
  });
  v1::Error brief = error;
  if (!full_log && error.code() == v1::COMPILE_FAILED)
    brief.set_message(shortened(error.message(), kLongestMessage));
  std::string text = describe(brief);
  if (cause != diagnostics.end())
    text.insert(std::min(text.find('\n'), text.size()), context_of(*cause, false));
  print_error(text);
  if (full_log) return print_diagnostics(diagnostics, true);

  // Where the cause is known, later errors are mostly its consequences.
  int room = error.code() == v1::COMPILE_FAILED && error.fixes().empty() ? kMaxFurtherErrors : 0;
  int left_out = 0;
  for (auto each = diagnostics.begin(); each != diagnostics.end(); ++each) {
    if (each == cause) continue;
    const bool is_error = each->severity() == v1::Diagnostic::ERROR;
    const bool about_option =
        !is_error && each->file().empty() && each->message().starts_with('\'');
    if (about_option || (is_error && room-- > 0)) {
      print_one(*each, false);
    } else {
      ++left_out;
    }
  }
  note_the_rest(left_out);
}

}  // namespace kiln::cli
