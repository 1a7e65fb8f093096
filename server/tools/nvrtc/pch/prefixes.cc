#include "server/tools/nvrtc/pch/prefixes.h"

#include <array>
#include <set>
#include <utility>

#include "common/base/text.h"
#include "common/base/units.h"
#include "server/tools/nvrtc/source_scan.h"

namespace kiln {
namespace {

constexpr size_t kMaxPrefixes = 32;
constexpr size_t kMaxPrefixesAsHeaders = 8;
constexpr size_t kLongestPrefixAsHeader = 64 * kKiB;

bool is_plain(const Directive& directive) {
  return directive.nesting() != 0 ||
         has(std::array{"include", "define", "undef", "else", "elif"}, directive.name);
}

size_t past_blanks(std::string_view source, size_t at) {
  while (true) {
    at = std::min(source.find_first_not_of(" \t\r\n", at), source.size());
    const size_t next = past_comment(source, at);
    if (next == at) return at;
    at = next;
  }
}

std::vector<IncludePrefix> prefixes_of_directives(std::string_view source) {
  std::vector<IncludePrefix> prefixes;
  std::string directives;
  size_t last_end = 0;
  size_t lines_left_out = 0;
  int depth = 0;
  bool new_include = false;
  for (size_t at = 0; prefixes.size() < kMaxPrefixes;) {
    at = past_blanks(source, at);
    const size_t end = past_line(source, at);
    const std::string_view line = source.substr(at, end - at);
    if (!line.starts_with('#') || !line.ends_with('\n') || contains(line, "/*") ||
        contains(line, "__FILE__")) {
      break;
    }
    const Directive directive(line);
    if (!is_plain(directive)) break;
    lines_left_out += std::ranges::count(source.substr(last_end, at - last_end), '\n');
    const bool names_header = directive.operand.find_first_of("<\"") == 0;
    if (directive.name == "if" || directive.name == "elif" ||
        (directive.name == "include" && !names_header)) {
      directives.append(std::exchange(lines_left_out, 0), '\n');
    }
    new_include = new_include || directive.name == "include";
    depth += directive.nesting();
    directives += line;
    at = last_end = end;
    if (depth == 0 && std::exchange(new_include, false)) prefixes.push_back({directives, end});
  }
  if (prefixes.empty()) prefixes.push_back({"", 0});
  return prefixes;
}

// Finds the #includes that lie between whole declarations. It needs no more than a rough grasp of
// C++, since a prefix that ends anywhere else does not compile.
class DeclarationScan {
 public:
  DeclarationScan(std::string_view source, std::string_view macros)
      : source_(source.substr(0, kLongestPrefixAsHeader)), definitions_(macros) {}

  void add_to(std::vector<IncludePrefix>& prefixes) {
    const size_t most = prefixes.size() + kMaxPrefixesAsHeaders;
    while (prefixes.size() < most && (at_ = past_blanks(source_, at_)) < source_.size()) {
      if (!(source_[at_] == '#' ? read_directive() : read_token())) return;
      if (depth_ != 0 || brackets_ != 0 || !between_declarations() ||
          !std::exchange(new_include_, false) || at_ <= prefixes.back().end) {
        continue;
      }
      if (source_[at_ - 1] != '\n') continue;
      prefixes.push_back({std::string(source_.substr(0, at_)), at_, true,
                          only_aliases_ ? guarded_ : std::string()});
    }
  }

 private:
  bool between_declarations() const { return last_.empty() || last_ == ";" || last_ == "}"; }

  // Each returns false at what would mean something else in a header.
  bool read_directive() {
    const size_t end = past_line(source_, at_);
    const std::string_view line = source_.substr(at_, end - at_);
    const Directive directive(line);
    const bool is_pragma = directive.name == "pragma" && !has_word(line, "once") &&
                           !contains(line, "hdrstop") && !contains(line, "system_header");
    const size_t comment = line.rfind("/*");
    if ((!is_plain(directive) && !is_pragma) ||
        (comment != std::string_view::npos && !contains(line.substr(comment + 2), "*/"))) {
      return false;
    }
    if (is_pragma || contains(line, "__FILE__")) only_aliases_ = false;
    if (directive.name == "define") definitions_ += " " + std::string(line);
    new_include_ = new_include_ || directive.name == "include";
    depth_ += directive.nesting();
    guard_words();
    guarded_ += source_.substr(copied_, end - copied_);
    at_ = copied_ = end;
    return true;
  }

  bool read_token() {
    const char first = source_[at_];
    const size_t size = first == '"' || first == '\''
                            ? past_literal(source_, at_) - at_
                            : std::max<size_t>(1, leading_identifier(source_.substr(at_)).size());
    const std::string_view token = source_.substr(at_, size);
    // NVRTC warns of what an unnamed namespace leaves unused, but not in a header.
    if ((token == "{" && last_ == "namespace") || (first == '"' && last_.ends_with('R')))
      return false;
    if (between_declarations() && token != "typedef" && token != "using") only_aliases_ = false;
    if (!is_identifier_char(first) && !contains(":<>*,=;", token)) only_aliases_ = false;
    if (only_aliases_ && is_identifier_char(first) && !is_digit(first)) {
      only_aliases_ = !has_word(definitions_, token);
      words_.insert(token);
    }
    brackets_ += contains("({[", token) ? 1 : contains(")}]", token) ? -1 : 0;
    last_ = token;
    at_ += size;
    return true;
  }

  // For the declarations since the last directive, during which no macro has changed.
  void guard_words() {
    if (words_.empty()) return;
    for (const std::string_view word : std::exchange(words_, {}))
      guarded_ += fmt::format("#ifdef {0}\n#error {0} is a macro\n#endif\n", word);
    guarded_ += fmt::format("#line {}\n", 1 + std::ranges::count(source_.substr(0, copied_), '\n'));
  }

  const std::string_view source_;
  // Text in which the names of the macros that are known occur.
  std::string definitions_;
  size_t at_ = 0;
  int depth_ = 0;
  int brackets_ = 0;
  bool new_include_ = false;
  std::string_view last_;
  bool only_aliases_ = true;
  std::set<std::string_view> words_;
  std::string guarded_;
  size_t copied_ = 0;
};

}  // namespace

std::vector<IncludePrefix> include_prefixes(std::string_view source, std::string_view macros) {
  std::vector<IncludePrefix> prefixes = prefixes_of_directives(source);
  if (contains(source.substr(prefixes.back().end, kLongestPrefixAsHeader), "include"))
    DeclarationScan(source, macros).add_to(prefixes);
  return prefixes;
}

}  // namespace kiln
