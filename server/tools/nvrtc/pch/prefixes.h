// Finds the prefixes of a source that could be precompiled. When in doubt, it prefers a shorter
// prefix.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// The start of a source, up to and including one of its #includes.
struct IncludePrefix {
  // The prefix's text. If it has only directives, the comments and blank lines between them are
  // removed, except that a directive that expands macros keeps its line number, since the macros
  // may use __LINE__. Any other prefix is copied whole.
  std::string text;
  // Where the next line starts in the source.
  size_t end;
  // True if the prefix has more than directives. NVRTC would stop precompiling at the first
  // declaration, so such a prefix is moved into a header.
  bool as_header = false;
  // Set only if all the prefix's declarations are type aliases, which cannot depend on the source's
  // name unless they use a macro. This is `text` with guards that raise an #error if any of their
  // identifiers is a macro.
  std::string with_macros_refused;

  bool depends_on_name() const { return as_header && with_macros_refused.empty(); }
};

// Returns the source's prefixes, shortest first. A source that does not start with an #include gets
// an empty prefix, which stands for the header that NVRTC itself reads before any source. `macros`
// lists the names of the macros that the compile's options define.
std::vector<IncludePrefix> include_prefixes(std::string_view source, std::string_view macros = "");

}  // namespace kiln
