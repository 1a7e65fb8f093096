// One run of nvcc, as far as its command line tells. What the line hides, in an options file or a
// variable, shows in the trace.
#pragma once

#include <map>

#include "client/tools/nvcc/folders.h"

namespace kiln::nvcc {

struct Invocation {
  // Empty if it is not set.
  std::string variable(const std::string& name) const;
  std::string absolute(std::string_view path) const;

  // The path that nvcc was started by.
  std::string program;
  std::string working_directory;
  // Without the program's name.
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables;

  std::string source;
  std::string output;
  // Empty if there is none.
  std::string depfile;
  std::string depfile_target;
  Folders folders;
  std::vector<std::string> system_folders;
  // The arguments, with placeholders for folders and without the outputs' names.
  std::vector<std::string> key_words;
};

// Fills in all from `source` on. Returns false if it compiles nothing, as with --version or a link.
// Throws std::runtime_error, with the reason, for a compile that cannot be cached.
bool parse_command(Invocation& invocation);

}  // namespace kiln::nvcc
