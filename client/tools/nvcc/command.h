// One run of nvcc, as far as its command line tells. What the line hides, in an options file or a
// variable, shows in the trace.
#pragma once

#include <functional>
#include <map>

#include "client/traced/folders.h"

namespace kiln::nvcc {

struct Invocation {
  // Empty if it is not set.
  std::string variable(const std::string& name) const;
  std::string absolute(std::string_view path) const;
  bool is_generated_folder(std::string_view folder) const;
  // Whether the file is in a folder within the generated one.
  bool is_below_generated_folder(std::string_view file) const;

  // The path that nvcc was started by.
  std::string program;
  std::string working_directory;
  // Without the program's name.
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables;

  // Whether --base-dir applies. The tools are then told neither where they run nor files' times.
  bool hides_location = false;
  // For the start of each path in `arguments`, how the caller spelt it.
  std::map<std::string, std::string> given_prefixes;
  // The source's folder, if ProgramPaths says that the program generated it.
  std::string generated_folder;
  // The path of the source that internal names hold a hash of, in a whole program and in
  // relocatable code. Without --base-dir, both are the real path.
  std::string source_name;
  std::string link_name;

  std::string source;
  std::string output;
  bool is_object = false;
  // Empty if there is none.
  std::string depfile;
  std::string depfile_target;
  Folders folders;
  // The arguments, with placeholders for folders and without the outputs' names.
  std::vector<std::string> key_words;
};

// Fills in all from `source` on. Returns false if it compiles nothing, as with --version or a link.
// Throws std::runtime_error, with the reason, for a compile that cannot be cached.
bool parse_command(Invocation& invocation);

// Replaces the paths of the sources, the pre-includes and the include folders.
void rewrite_input_paths(
    std::vector<std::string>& arguments,
    const std::function<std::string(const std::string& path, bool is_folder)>& rewrite);

}  // namespace kiln::nvcc
