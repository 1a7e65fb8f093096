// The parts of a source that could be precompiled. A doubt errs towards a shorter one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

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
