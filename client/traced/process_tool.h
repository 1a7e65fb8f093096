// The interface for process tools. A process tool is a compiler that runs as a program of its own,
// such as nvcc. The code in client/traced traces the tool, caches its results and delivers its
// files, and also understands the shell and the host's toolchains. Each tool's own folder has a
// drop_in.cc that calls take_over, and an interceptor.cc that fills in a ProcessTool.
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
  // For a kNotKeyed argument, the key holds neither the flag nor the value. For a kDepfileName
  // argument, it holds only the flag.
  enum Role { kOption, kGpu, kInputFile, kIncludeFolder, kOptionsFile, kNotKeyed, kDepfileName };

  Role role = kOption;
  // Empty for a source or another input.
  std::string flag;
  // If `has_value` is set, the word at the index `word` ends with the value.
  std::string value;
  bool has_value = false;
  size_t word = 0;
  // The option's name in the reason for a miss, such as "-DTILE" or "-O". It never has the value.
  std::string name;
};

// Returns the `name` for an argument whose flag may have its value attached, as in -O3 and
// -DTILE=4.
std::string option_name(const Argument& argument);

// A parsed command line. Options that come from an options file or a variable are not here, and
// show only in the trace.
struct CommandLine {
  std::vector<Argument> arguments;
  // Empty if the command compiles nothing, as with --version or a link. Such a command is left out
  // of the counts of `kiln run`.
  std::string source;
  // Why the compile cannot be cached, or "".
  std::string refusal;
  std::string output;
  // Whether the output replaces an old file, as an object does, and whether it is executable.
  bool is_object = false;
  bool is_executable = false;
  // Empty if the command writes no depfile.
  std::string depfile;
  std::string depfile_target;
};

// The facts about a traced compile that only the tool's own code can work out.
struct Findings {
  // Why the compile cannot be cached, or "".
  std::string refusal;
  // Whether tracing changed what the compile did.
  bool was_disturbed = false;
  // The variables that were read in a way that the tracer cannot see.
  std::set<std::string> variables;
  // The paths that the result was computed from, but does not contain as text.
  Dependencies held_paths;
};

// The parts of a result that --verify compares, by name: "output", "depfile", "stdout" and
// "stderr".
using Parts = std::map<std::string, std::string>;
constexpr const char* kOutputPart = "output";

struct ProcessTool {
  // Parses a command line, without the program's name. It reads no file, and never throws.
  CommandLine (*parse)(const Words& words);
  Findings (*inspect)(const Trace& trace, const Invocation& invocation);
  // Blanks out whatever differs between two correct compiles of the same inputs, for --verify. It
  // may add parts that together make up the output.
  void (*normalise)(Parts& parts, const Invocation& invocation) = nullptr;

  // Whether the tool reads @FILE as GCC and clang do.
  bool has_response_files = false;
  // The tool's other programs. Each path is relative to the folder of the program that the user
  // starts.
  Words helpers;
  // Whether the tool puts its own program's folder first on PATH.
  bool prefers_own_folder = false;
  // These list programs other than the tool's main program and the host toolchain's. In order, they
  // are the programs that write the output or the depfile, those that put the working directory
  // into the output, and those that put the times of files into the output.
  Words output_writers;
  Words path_recorders;
  Words time_recorders;
  // The suffixes of the intermediate files that the output may hold in a compressed form.
  Words packed_suffixes;
};

std::unique_ptr<cli::Interceptor> make_interceptor(ProcessTool tool);

}  // namespace kiln::traced
