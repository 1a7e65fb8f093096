// Decides which of a compile's folders may not move because their files may have been reached in
// another way, which would not have moved with them.
#pragma once

#include <unordered_set>

#include "client/traced/dependency.h"
#include "client/traced/trace.h"

namespace kiln::nvcc {

// Add all options, then all headers, then all inputs.
class Locations {
 public:
  // Adds the toolchain's folders to the invocation's fixed ones.
  Locations(const Trace& trace, Invocation& invocation);

  // Text from outside the command line that may name folders.
  void add_options(std::string_view text);
  void add_header(std::string_view text);
  void add_input(std::string_view path);
  // A file that GCC reached by following links.
  void add_link_target(std::string_view path);

  Dependencies& dependencies() { return pins_; }

 private:
  void add_fixed(std::string_view folder);
  void add_mentions(std::string_view line);
  void pin(const Folders::Folder* folder, const Folders::Folder* relative_to = nullptr);

  Folders& folders_;
  // The paths that directives and options spell out.
  std::unordered_set<std::string> mentions_;
  Dependencies pins_;
};

}  // namespace kiln::nvcc
