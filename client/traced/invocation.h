// One run of a process tool: its command, and the process that was started with it.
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
  // Empty if the variable is not set.
  std::string variable(const std::string& name) const;
  // The folders of the caller's PATH.
  Words search_path() const;
  // The libraries in LD_PRELOAD, without Kiln's own. The loader reads that variable unseen.
  Words preloaded() const;
  std::string absolute(std::string_view path) const;
  bool is_generated_folder(std::string_view folder) const;

  const ProcessTool* tool = nullptr;
  // The process's argv[0], the path that it was started by, and the file name behind those links.
  std::string called_as;
  std::string program;
  std::string driver;
  std::string working_directory;
  Words words;
  std::map<std::string, std::string> variables;

  // Whether --base-dir applies. The tools are then told neither where they run nor files' times.
  bool hides_location = false;
  // For the start of each path in `words`, how the caller spelt it before --base-dir applied.
  std::map<std::string, std::string> given_prefixes;
  // The folders of the inputs that the program has generated, as ProgramPaths judges that.
  std::set<std::string> generated_folders;
  // The path of the source that internal names hold a hash of, in a whole program and in
  // relocatable code. Without --base-dir, both are the real path.
  std::string source_name;
  std::string link_name;

  Folders folders;
  // The arguments, with placeholders for folders and without the outputs' names.
  Words key_words;
};

// Replaces each word of the form @FILE by that file's words, where GCC and clang would agree on
// them.
void expand_response_files(Invocation& invocation);
// Replaces each options file that names only include folders, as CMake's do, by its words. Those
// folders can then move like any others. The words must have been parsed.
void inline_include_options(Invocation& invocation);

// `kiln run --base-dir`: makes the input paths under that folder relative in the invocation's
// command, so that another checkout gets the same result. The words must have been parsed.
void apply_base_dir(const cli::ProgramPaths& paths, Invocation& invocation);

// A depfile with its prerequisites spelt as the caller's own command would have given them. make
// and ninja compare paths as text, and may run in another folder than the compiler.
std::string with_given_paths(std::string_view depfile, const Invocation& invocation);

}  // namespace kiln::traced
