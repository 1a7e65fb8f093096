// An Invocation describes one run of a process tool: its command line, and the process that was
// started with that command line.
#pragma once

#include <array>
#include <map>

#include "client/relay/program_paths.h"
#include "client/traced/folders.h"
#include "client/traced/process_tool.h"

namespace kiln::traced {

struct Invocation : CommandLine {
  // Parses `words`, and sets the fields of the CommandLine, `folders` and `key_words`.
  void parse();
  // Throws std::runtime_error, with the reason, if the command cannot be cached.
  void check_command() const;
  // Returns the value of the caller's environment variable, or "" if it is not set.
  std::string variable(const std::string& name) const;
  // The folders of the caller's PATH.
  Words search_path() const;
  // Returns the libraries in LD_PRELOAD, except Kiln's own. The tracer does not see the dynamic
  // loader read that variable.
  Words preloaded() const;
  std::string absolute(std::string_view path) const;
  bool is_generated_folder(std::string_view folder) const;

  const ProcessTool* tool = nullptr;
  // The process's argv[0], the path that it was started by, and the file name of its executable
  // after symbolic links are resolved.
  std::string called_as;
  std::string program;
  std::string driver;
  std::string working_directory;
  Words words;
  std::map<std::string, std::string> variables;

  // Whether --base-dir applies. The working directory and the times of files are then hidden from
  // the tool's programs.
  bool hides_location = false;
  // Maps the folder prefix of each path in `words` to the prefix that the caller wrote, before
  // --base-dir made the path relative.
  std::map<std::string, std::string> given_prefixes;
  // The folders of the inputs that the program has generated, as ProgramPaths judges that.
  std::set<std::string> generated_folders;
  // The source's path as it is hashed into internal names: `source_name` in a whole-program
  // compile, and `link_name` in relocatable code. Without --base-dir, both are the real path.
  std::string source_name;
  std::string link_name;

  Folders folders;
  // The arguments, with placeholders for folders and without the outputs' names.
  Words key_words;
};

// Replaces each word of the form @FILE by the words in that file, if GCC and clang would read the
// file in the same way.
void expand_response_files(Invocation& invocation);
// Replaces each options file that names only include folders, as CMake's files do, by the words in
// the file. Those folders then get placeholders like any others. Call parse() first.
void inline_include_options(Invocation& invocation);

// Applies `kiln run --base-dir`: makes the command's input paths under that folder relative, so
// that another checkout gets the same result. Call parse() first.
void apply_base_dir(const cli::ProgramPaths& paths, Invocation& invocation);

// Returns the depfile with its prerequisites spelt as they would have been without --base-dir. This
// matters because make and ninja compare paths as text, and may run in another folder than the
// compiler.
std::string with_given_paths(std::string_view depfile, const Invocation& invocation);

}  // namespace kiln::traced
