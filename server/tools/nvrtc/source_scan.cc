#include "server/tools/nvrtc/source_scan.h"

namespace kiln {
namespace {

// Calls `take` with each directive's name, operand, line number and end.
template <class Take>
void for_each_directive(std::string_view text, const Take& take) {
  uint32_t number = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t end = past(text, "\n", at);
    const std::string_view line = trim(text.substr(at, end - at));
    at = end;
    ++number;
    if (!line.starts_with('#')) continue;
    const Directive directive(line);
    take(directive.name, directive.operand, number, end);
  }
}

}  // namespace

std::vector<SourceInclude> includes_in(std::string_view text) {
  std::vector<SourceInclude> includes;
  for_each_directive(text, [&](auto directive, auto operand, uint32_t line, size_t end) {
    const bool quoted = operand.starts_with('"');
    if (directive != "include" || (!quoted && !operand.starts_with('<'))) return;
    if (const auto name = quoted ? between(operand, "\"", "\"") : between(operand, "<", ">"))
      includes.push_back({*name, quoted, line, end});
  });
  return includes;
}

bool is_under_architecture_guard(std::string_view text, uint32_t line) {
  std::vector<bool> guards;
  for_each_directive(text, [&](auto directive, auto operand, uint32_t number, size_t) {
    if (number >= line) return;
    if (directive.starts_with("if")) guards.push_back(false);
    if (guards.empty()) return;
    if (directive == "endif") return guards.pop_back();
    if (directive == "if" || directive == "elif")
      guards.back() = guards.back() || contains(operand, "__CUDA_ARCH");
  });
  return has(guards, true);
}

}  // namespace kiln
