// The two questions that are asked of source text rather than of the compiler. A wrong answer
// to either errs towards compiling plainly.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// Built-in macros whose value is not in the key, as far as text outside comments could spell
// them: whole, or by pasting up to three identifiers, which may be in different files.
class Mentions {
 public:
  void scan(std::string_view text);
  void merge(const Mentions& other);

  // __DATE__ or __TIME__.
  bool clock() const { return spells(0) || spells(1); }
  // The same, but not in pieces.
  bool whole_clock() const;
  // __BASE_FILE__, which a precompiled header would freeze.
  bool base_file() const { return base_file_; }

 private:
  void note(std::string_view identifier);
  bool spells(size_t word) const;

  // For each word, a bit for each of its substrings that was seen.
  std::array<uint64_t, 2> pieces_{};
  bool base_file_ = false;
};

// The directives at the top of a source, up to and including one of its #includes.
struct IncludePrefix {
  // Without the comments and blank lines between them, except that one which expands macros
  // keeps its line number, since they may use __LINE__.
  std::string directives;
  // Where the next line starts in the source.
  size_t end;
};

// Shortest first. A source that has none gets an empty one, which stands for the header that NVRTC
// itself reads before any source.
std::vector<IncludePrefix> include_prefixes(std::string_view source);

}  // namespace kiln
