// A process tool is a compiler that runs as a program of its own. This folder traces it, caches it
// and delivers its files, and knows the shell and the host's toolchains. The tool's own folder has
// a drop_in.cc that calls take_over, and an interceptor.cc that fills in a ProcessTool.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace kiln::cli {
class Interceptor;
}

namespace kiln::traced {

struct Invocation;
struct Trace;

using Words = std::vector<std::string>;
// See dependency.h.
using Dependencies = std::set<std::string, std::less<>>;

struct Argument {
  // The key holds neither the flag nor the value of a kNotKeyed, and only the flag of a
  // kDepfileName.
  enum Role { kOption, kGpu, kInputFile, kIncludeFolder, kOptionsFile, kNotKeyed, kDepfileName };

  Role role = kOption;
  // Empty for a source or another input.
  std::string flag;
  // If `has_value` is set, the word at the index `word` ends with the value.
  std::string value;
  bool has_value = false;
  size_t word = 0;
  // What the reason for a miss calls the option, such as "-DTILE" or "-O". It holds no value.
  std::string name;
};

// The `name` for an argument whose flag may have its value attached, as in -O3 and -DTILE=4.
std::string option_name(const Argument& argument);

// What a command line says. What an options file or a variable adds to it shows in the trace.
struct CommandLine {
  std::vector<Argument> arguments;
  // Empty if the command compiles nothing, as with --version or a link. It is then not counted.
  std::string source;
  // Why the compile cannot be cached, or "".
  std::string refusal;
  std::string output;
  // Whether the output replaces an old file, as an object does, and whether it can be run.
  bool is_object = false;
  bool is_executable = false;
  // Empty if there is none.
  std::string depfile;
  std::string depfile_target;
};

// What only the tool can tell from the trace of a compile.
struct Findings {
  // Why the compile cannot be cached, or "".
  std::string refusal;
  // Whether the compile would have done something else without the tracer.
  bool was_disturbed = false;
  // The variables that were read in a way that the tracer cannot see.
  std::set<std::string> variables;
  // The paths that the result was computed from, but does not spell out.
  Dependencies held_paths;
};

// What --verify compares of a result, by name: "output", "depfile", "stdout" and "stderr".
using Parts = std::map<std::string, std::string>;
constexpr const char* kOutputPart = "output";

struct ProcessTool {
  // The words do not include the program's name. This reads no file, and never throws.
  CommandLine (*parse)(const Words& words);
  Findings (*inspect)(const Trace& trace, const Invocation& invocation);
  // Blanks what differs between honest compiles. It may add parts that together make up the output.
  void (*normalise)(Parts& parts, const Invocation& invocation) = nullptr;

  // Whether the tool reads @FILE as GCC and clang do.
  bool has_response_files = false;
  // The tool's other programs, by their paths from the folder of the program that the user starts.
  Words helpers;
  // Whether the tool puts that folder first on PATH.
  bool prefers_own_folder = false;
  // The programs, besides the tool's own and the host's, that write the output or the depfile, that
  // put the working directory into the output, and that put the times of files into it.
  Words output_writers;
  Words path_recorders;
  Words time_recorders;
  // The suffixes of the intermediate files that the output may hold in a compressed form.
  Words packed_suffixes;
};

std::unique_ptr<cli::Interceptor> make_interceptor(ProcessTool tool);

}  // namespace kiln::traced
