// Decides which of a compile's folders may not move: those that the output holds, and those whose
// files may have been reached by another way, which would not have moved with them.
#pragma once

#include <unordered_set>

#include "client/tools/nvcc/dependency.h"
#include "client/tools/nvcc/trace.h"

namespace kiln::nvcc {

// Add all options, then all headers, then all inputs.
class Locations {
 public:
  // Adds the toolchain's folders to the invocation's fixed ones.
  Locations(const Trace& trace, Invocation& invocation);

  // Text from outside the command line that may name folders.
  void add_options(std::string_view text);
  void add_header(const std::string& path, std::string_view text);
  void add_input(std::string_view path);

  Dependencies dependencies();

 private:
  void add_fixed(std::string_view folder);
  void add_mentions(std::string_view line);
  void pin(const Folders::Folder* folder, const Folders::Folder* relative_to = nullptr);
  void pin_all();
  void pin_those_in_preprocessed(std::string_view text);
  void pin_those_in_binary(std::string_view bytes);

  const Trace& trace_;
  const Invocation& invocation_;
  Folders& folders_;
  // The paths that directives and options spell out.
  std::unordered_set<std::string> mentions_;
  Dependencies pins_;
};

}  // namespace kiln::nvcc
