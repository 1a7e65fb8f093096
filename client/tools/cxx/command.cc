#include "client/tools/cxx/command.h"

#include "common/base/files.h"
#include "common/base/text.h"

namespace kiln::cxx {
namespace {

using traced::Argument;
using traced::CommandLine;
using traced::Words;

// These take their value from the next word, or from the rest of their own word.
constexpr std::pair<std::string_view, Argument::Role> kJoinedFlags[] = {
    {"-o", Argument::kNotKeyed},           {"-MF", Argument::kDepfileName},
    {"-MT", Argument::kDepfileName},       {"-MQ", Argument::kDepfileName},
    {"-I", Argument::kIncludeFolder},      {"-isystem", Argument::kIncludeFolder},
    {"-iquote", Argument::kIncludeFolder}, {"-idirafter", Argument::kIncludeFolder},
    {"-L", Argument::kIncludeFolder},      {"-include", Argument::kInputFile},
    {"-imacros", Argument::kInputFile},    {"-x", Argument::kOption}};
// These go into the key as they are, and are listed so that their values do not pass for inputs.
constexpr std::string_view kSeparateFlags =
    "-D -U -l -u -z -e -T -B -A --param --sysroot -isysroot -iprefix -iwithprefix -imultilib "
    "-iwithprefixbefore -include-pch -isystem-after -specs -dumpbase -dumpbase-ext -dumpdir "
    "-aux-info -wrapper -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm -target -arch "
    "--config -resource-dir -rpath -MJ --serialize-diagnostics";
// Other flags of clang's that start as a joined flag does.
constexpr std::array kLookAlikes = {"-include-", "-isystem-", "-object", "-objc", "-opt-"};

constexpr std::array kHeaderSuffixes = {".h", ".hh", ".hpp", ".hxx", ".H"};
constexpr std::array kCodeSuffixes = {".c", ".cc", ".cpp", ".cxx", ".c++", ".C",
                                      ".i", ".ii", ".s",   ".S",   ".cu"};

bool compiles_nothing(std::string_view flag) {
  return has(std::array{"-E", "-M", "-MM", "-###", "-fsyntax-only", "--version", "-cc1", "-cc1as"},
             flag) ||
         flag.starts_with("--help") || flag.starts_with("-print-") || flag.starts_with("--print-");
}

// Reads the argument that starts at the index `at`. An input has no flag.
Argument host_argument_at(const Words& words, size_t at) {
  const std::string& word = words[at];
  if (!word.starts_with('-') || word == "-") return {Argument::kOption, "", word, true, at};
  const bool has_next = at + 1 < words.size();
  if (has_next && has(split(kSeparateFlags, ' '), word))
    return {Argument::kOption, word, words[at + 1], true, at + 1};
  const auto starts_word = [&](std::string_view start) { return word.starts_with(start); };
  for (const auto& [flag, role] : kJoinedFlags) {
    if (!starts_word(flag) || std::ranges::any_of(kLookAlikes, starts_word)) continue;
    if (word != flag) return {role, std::string(flag), word.substr(flag.size()), true, at};
    if (has_next) return {role, word, words[at + 1], true, at + 1};
  }
  return {Argument::kOption, word, "", false, at};
}

}  // namespace

CommandLine parse_command(const Words& words) {
  CommandLine command;
  // The last value of each flag.
  std::map<std::string, std::string> given;
  Words sources;
  Words targets;
  bool is_header = false;
  bool has_response_file = false;
  for (size_t at = 0; at < words.size(); at = command.arguments.back().word + 1) {
    Argument& argument = command.arguments.emplace_back(host_argument_at(words, at));
    argument.name = traced::option_name(argument);
    if (compiles_nothing(argument.flag)) return {};
    given[argument.flag] = argument.value;
    if (argument.flag == "-MT" || argument.flag == "-MQ") targets.push_back(argument.value);
    if (!argument.flag.empty()) continue;
    const std::string suffix = fs::path(argument.value).extension();
    const std::string language = given["-x"] == "none" ? "" : given["-x"];
    if (argument.value.starts_with('@')) {
      has_response_file = true;
    } else if (!language.empty() || has(kHeaderSuffixes, suffix) || has(kCodeSuffixes, suffix)) {
      // The linker's inputs stay as they are spelt, since the output may record their paths.
      argument.role = Argument::kInputFile;
      sources.push_back(argument.value);
      is_header = language.empty() ? has(kHeaderSuffixes, suffix) : language.ends_with("-header");
    }
  }
  // A build system that only tries a flag keeps no result.
  if (sources.empty() || given["-o"] == "/dev/null") return {};

  command.source = sources[0];
  const std::string stem = fs::path(command.source).stem();
  const bool links = !is_header && !given.contains("-c") && !given.contains("-S");
  command.is_object = !is_header && !given.contains("-S");
  command.is_executable = links && !given.contains("-r");
  command.output = !given["-o"].empty() ? given["-o"]
                   : is_header          ? command.source + ".gch"
                   : links              ? "a.out"
                                        : stem + (command.is_object ? ".o" : ".s");
  const fs::path named_after = given["-o"].empty() ? stem + ".o" : given["-o"];
  if (given.contains("-MD") || given.contains("-MMD")) {
    command.depfile = given["-MF"].empty() ? fs::path(named_after).replace_extension(".d").native()
                                           : given["-MF"];
  }
  command.depfile_target = targets.empty() ? named_after.native() : join(targets, " ");
  // Several sources have one output only if they are linked, as those of a TVM module are.
  const auto is_code = [](const fs::path& file) {
    return has(kCodeSuffixes, file.extension().native());
  };
  if (sources.size() > 1 &&
      !(links && command.depfile.empty() && std::ranges::all_of(sources, is_code))) {
    command.refusal = "it has several sources: " + sources[0] + " and " + sources[1];
  } else if (given.contains("-v")) {
    command.refusal = "-v asks to see its steps";
  } else if (links && has_response_file) {
    command.refusal = "Kiln cannot expand its response file, so cannot tell whether it links";
  }
  return command;
}

}  // namespace kiln::cxx
