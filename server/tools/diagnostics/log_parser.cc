#include "server/tools/diagnostics/log_parser.h"

#include <set>

#include "common/base/text.h"

namespace kiln {
namespace {

// Reads "error: text" or "warning #177-D: text".
bool parse_severity(std::string_view text, v1::Diagnostic& diagnostic) {
  static constexpr std::pair<std::string_view, v1::Diagnostic::Severity> kWords[] = {
      {"error", v1::Diagnostic::ERROR},
      {"catastrophic error", v1::Diagnostic::ERROR},
      {"internal error", v1::Diagnostic::ERROR},
      {"fatal", v1::Diagnostic::ERROR},
      {"warning", v1::Diagnostic::WARNING},
      {"advisory", v1::Diagnostic::WARNING},
      {"note", v1::Diagnostic::NOTE},
      {"remark", v1::Diagnostic::NOTE},
      {"info", v1::Diagnostic::NOTE}};
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view head = text.substr(0, colon);
  const size_t hash = std::min(head.find('#'), head.size());
  const std::string word = lower(trim(head.substr(0, hash)));
  for (const auto& [name, severity] : kWords) {
    if (word != name) continue;
    const std::string_view number =
        leading_identifier(head.substr(std::min(hash + 1, head.size())));
    diagnostic.set_severity(severity);
    diagnostic.set_number(static_cast<uint32_t>(parse_unsigned(number).value_or(0)));
    diagnostic.set_message(std::string(trim(text.substr(colon + 1))));
    return true;
  }
  return false;
}

// Reads "k.cu(2): error: text". The file's name may hold brackets too.
bool parse_located(std::string_view line, v1::Diagnostic& diagnostic) {
  constexpr size_t kLongestNumber = 11;
  for (size_t close = 0; (close = line.find("): ", close)) != std::string_view::npos; ++close) {
    const size_t from = close - std::min(close, kLongestNumber);
    const size_t open = line.substr(from, close - from).rfind('(');
    if (open == std::string_view::npos) continue;
    const auto number = parse_unsigned(line.substr(from + open + 1, close - from - open - 1));
    if (number && parse_severity(line.substr(close + 3, 64), diagnostic)) {
      parse_severity(line.substr(close + 3), diagnostic);
      diagnostic.set_file(std::string(line.substr(0, from + open)));
      diagnostic.set_line(static_cast<uint32_t>(*number));
      return true;
    }
  }
  return false;
}

bool parse_line(std::string_view line, v1::Diagnostic& diagnostic) {
  if (parse_located(line, diagnostic)) return true;
  // ptxas's line numbers are those of the PTX, which the caller does not have.
  if (consume(line, "ptxas application ptx input")) line.remove_prefix(line.find(';') + 1);
  for (const std::string_view origin :
       {"ptxas ", "nvrtc: ", "At end of source: ", "Command-line "}) {
    consume(line, origin);
  }
  return parse_severity(line, diagnostic);
}

bool is_summary(std::string_view line) {
  return (is_digit(line[0]) && contains(line, " detected in ")) ||
         line.starts_with("Compilation terminated") || line.starts_with("Error limit reached") ||
         line.starts_with("Remark: The warnings can be suppressed") ||
         contains(line, "Ptx assembly aborted due to errors");
}

}  // namespace

std::vector<v1::Diagnostic> parse_log(std::string_view log) {
  std::string text = valid_utf8(log);
  std::replace(text.begin(), text.end(), '\0', '\n');
  std::vector<v1::Diagnostic> diagnostics;
  // ptxas repeats itself for each use of an instruction.
  std::set<std::string> said_by_ptxas;
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).empty() || is_summary(line)) continue;
    v1::Diagnostic diagnostic;
    if (line[0] != ' ' && parse_line(line, diagnostic)) {
      const bool repeated = line.starts_with("ptxas application") &&
                            !said_by_ptxas.insert(diagnostic.message()).second;
      if (!repeated) diagnostics.push_back(std::move(diagnostic));
    } else if (diagnostics.empty()) {
      diagnostic.set_severity(v1::Diagnostic::NOTE);
      diagnostic.set_message(std::string(trim(line)));
      diagnostics.push_back(std::move(diagnostic));
    } else {
      std::string& context = *diagnostics.back().mutable_context();
      context.append(context.empty() ? "" : "\n").append(line);
    }
  }
  return diagnostics;
}

bool ran_out_of_memory(std::string_view log) {
  const std::string text = lower(log);
  return contains(text, "catastrophic error: out of memory") ||
         contains(text, "llvm error: out of memory") ||
         contains(text, "nvvm_error_out_of_memory") ||
         contains(text, "fatal   : memory allocation failure");
}

}  // namespace kiln
