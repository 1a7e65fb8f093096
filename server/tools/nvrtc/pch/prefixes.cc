#include "server/tools/nvrtc/pch/prefixes.h"

#include <array>
#include <utility>

#include "common/base/text.h"
#include "server/tools/nvrtc/source_scan.h"

namespace kiln {

std::vector<IncludePrefix> include_prefixes(std::string_view source) {
  constexpr size_t kMostPrefixes = 32;
  std::vector<IncludePrefix> prefixes;
  std::string directives;
  size_t last_end = 0;
  size_t lines_left_out = 0;
  int depth = 0;
  bool new_include = false;
  for (size_t at = 0; prefixes.size() < kMostPrefixes;) {
    at = source.find_first_not_of(" \t\r\n", at);
    if (at == std::string_view::npos) break;
    if (const size_t next = past_comment(source, at); next != at) {
      at = next;
      continue;
    }
    const size_t end = past_line(source, at);
    const std::string_view line = source.substr(at, end - at);
    if (line[0] != '#' || !line.ends_with('\n') || contains(line, "/*") ||
        contains(line, "__FILE__")) {
      break;
    }
    lines_left_out += std::ranges::count(source.substr(last_end, at - last_end), '\n');
    const std::string_view directive = trim(line.substr(1));
    const std::string_view name = leading_identifier(directive);
    const std::string_view operand = trim(directive.substr(name.size()));
    const bool names_header = operand.starts_with('<') || operand.starts_with('"');
    if (name == "if" || name == "elif" || (name == "include" && !names_header)) {
      directives.append(std::exchange(lines_left_out, 0), '\n');
    }
    if (name == "include") {
      new_include = true;
    } else if (name.starts_with("if")) {
      ++depth;
    } else if (name == "endif") {
      --depth;
    } else if (!has(std::array{"define", "undef", "else", "elif"}, name)) {
      break;
    }
    directives += line;
    at = last_end = end;
    if (depth == 0 && std::exchange(new_include, false)) prefixes.push_back({directives, end});
  }
  if (prefixes.empty()) prefixes.push_back({"", 0});
  return prefixes;
}

}  // namespace kiln
