#include "client/tools/nvcc/nvcc.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

struct Flag {
  std::string_view name;
  // Without its dashes. Empty if it is the same as `name`.
  std::string_view long_name;
  bool takes_value = true;
  Argument::Role role = Argument::kOption;
  // For a flag that says what to make, the output's default suffix.
  std::string_view suffix;
};

// Other flags go into the key as they are. If such a flag takes the next word as its value, that
// word passes for a second input, so that nvcc runs uncached.
// clang-format off
constexpr Flag kFlags[] = {
    {"-c", "compile", false, {}, ".o"}, {"-dc", "device-c", false, {}, ".o"},
    {"-dw", "device-w", false, {}, ".o"}, {"-cubin", "", false, {}, ".cubin"},
    {"-ptx", "", false, {}, ".ptx"}, {"-fatbin", "", false, {}, ".fatbin"},

    {"-E", "preprocess", false}, {"-dryrun", "", false}, {"-clean", "clean-targets", false},
    {"-V", "version", false}, {"-h", "help", false}, {"-v", "verbose", false},
    {"-M", "generate-dependencies", false}, {"-MM", "generate-nonsystem-dependencies", false},
    {"-MD", "generate-dependencies-with-compile", false},
    {"-MMD", "generate-nonsystem-dependencies-with-compile", false},

    {"-o", "output-file", true, Argument::kNotKeyed},
    {"-odir", "output-directory", true, Argument::kNotKeyed},
    {"-t", "threads", true, Argument::kNotKeyed},
    {"-MF", "dependency-output", true, Argument::kDepfileName},
    {"-MT", "dependency-target-name", true, Argument::kDepfileName},
    {"-I", "include-path", true, Argument::kIncludeFolder},
    {"-isystem", "system-include", true, Argument::kIncludeFolder},
    {"-include", "pre-include", true, Argument::kInputFile},
    {"-optf", "options-file", true, Argument::kOptionsFile},

    {"-arch", "gpu-architecture", true, Argument::kGpu},
    {"-code", "gpu-code", true, Argument::kGpu},
    {"-gencode", "generate-code", true, Argument::kGpu},

    {"-lineinfo", "generate-line-info", false}, {"-lto", "", false},
    {"-D", "define-macro"}, {"-U", "undefine-macro"}, {"-l", "library"}, {"-L", "library-path"},
    {"-ccbin", "compiler-bindir"}, {"-arbin", "archiver-binary"},
    {"-ldir", "libdevice-directory"}, {"-target-dir", "target-directory"}, {"-keep-dir"},
    {"-O", "optimize"}, {"-Ofc", "Ofast-compile"}, {"-dopt"}, {"-opt-info", "optimization-info"},
    {"-x"}, {"-std"}, {"-m", "machine"}, {"-ftemplate-backtrace-limit"}, {"-ftemplate-depth"},
    {"-Xcompiler", "compiler-options"}, {"-Xlinker", "linker-options"}, {"-Xcudafe"}, {"-Xcicc"},
    {"-Xptxas", "ptxas-options"}, {"-Xnvlink", "nvlink-options"}, {"-Xarchive", "archive-options"},
    {"-Xfatbin"}, {"-split-compile"}, {"-split-compile-extended"}, {"-time"},
    {"-static-global-template-stub"}, {"-device-entity-has-hidden-visibility"}, {"-e", "entries"},
    {"-rdc", "relocatable-device-code"}, {"-maxrregcount"}, {"-default-stream"}, {"-cudart"},
    {"-cudadevrt"}, {"-ftz"}, {"-prec-div"}, {"-prec-sqrt"}, {"-fmad"}, {"-frandom-seed"},
    {"-Werror"}, {"-diag-error"}, {"-diag-suppress"}, {"-diag-warn"}, {"-compress-mode"},
    {"-brief-diag", "brief-diagnostics"}, {"-jtd", "jump-table-density"},
    {"-device-stack-protector"}, {"-fmax-errors"}, {"-Xtileiras", "tileiras-options"}, {"-stdlib"},
    {"-apply-controls"}, {"-fdevice-sanitize"}, {"-tile-preview"}, {"-hls", "host-linker-script"},
    {"-Xnvprune", "nvprune-options"}, {"-fdevice-time-trace"}, {"-fdevice-time-trace-granularity"},
    {"-run-args"}, {"-idp", "input-drive-prefix"}, {"-ddp", "dependency-drive-prefix"},
    {"-dp", "drive-prefix"}, {"-sanitize"}};
// clang-format on
constexpr Flag kUnknownFlag{.takes_value = false};
constexpr std::array kFlagsThatCompileNothing = {"-E", "-M", "-MM",   "-dryrun",
                                                 "-V", "-h", "-clean"};
constexpr std::array kSourceSuffixes = {".cu", ".c", ".cc", ".cpp", ".cxx", ".ptx"};

const Flag& flag_named(std::string_view name) {
  const bool is_long = consume(name, "--");
  for (const Flag& flag : kFlags) {
    const std::string_view long_name =
        flag.long_name.empty() ? flag.name.substr(1) : flag.long_name;
    if (name == (is_long ? long_name : flag.name)) return flag;
  }
  return kUnknownFlag;
}

// Reads the argument that starts at the index `at`.
Argument argument_at(const Words& words, size_t at) {
  const std::string& word = words[at];
  if (!word.starts_with('-') || word == "-") return {Argument::kInputFile, "", word, true, at};
  const std::string name = word.substr(0, word.find('='));
  const Flag& flag = flag_named(name);
  if (flag.takes_value && name != word)
    return {flag.role, name, word.substr(name.size() + 1), true, at};
  if (flag.takes_value && at + 1 < words.size())
    return {flag.role, name, words[at + 1], true, at + 1};
  if (word.starts_with("-I")) return {Argument::kIncludeFolder, "-I", word.substr(2), true, at};
  if (word.starts_with("-t") && parse_unsigned(word.substr(2)))
    return {Argument::kNotKeyed, "-t", word.substr(2), true, at};
  return {Argument::kOption, word, "", false, at};
}

std::string name_of(const Argument& argument) {
  const std::string known(flag_named(argument.flag).name);
  if (known == "-D" || known == "-U") return option_name({.flag = known, .value = argument.value});
  return known.empty() ? option_name(argument) : argument.flag;
}

}  // namespace

CommandLine parse_command(const Words& words) {
  CommandLine command;
  // The last value of each known flag, by its short name.
  std::map<std::string_view, std::string> given;
  Words inputs;
  std::string suffix;
  std::string unknown_flag;
  for (size_t at = 0; at < words.size(); at = command.arguments.back().word + 1) {
    Argument& argument = command.arguments.emplace_back(argument_at(words, at));
    argument.name = name_of(argument);
    const Flag& flag = flag_named(argument.flag);
    if (has(kFlagsThatCompileNothing, flag.name)) return {};
    if (argument.has_value == flag.takes_value) given[flag.name] = argument.value;
    if (!flag.suffix.empty()) suffix = flag.suffix;
    if (!argument.flag.empty()) continue;
    inputs.push_back(argument.value);
    // Real inputs have a suffix.
    if (at > 0 && words[at - 1].starts_with('-') && !contains(argument.value, ".") &&
        flag_named(words[at - 1]).name.empty())
      unknown_flag = words[at - 1].substr(0, words[at - 1].find('='));
  }
  const auto source = std::ranges::find_if(inputs, [&](const fs::path& input) {
    return given.contains("-x") || has(kSourceSuffixes, input.extension().native());
  });
  if (source == inputs.end()) return {};
  command.source = *source;
  if (suffix.empty()) {
    command.refusal = "only -c, -cubin, -ptx and -fatbin are cached, and the command for " +
                      fs::path(*source).filename().native() + " has none";
  } else if (inputs.size() > 1 && !unknown_flag.empty()) {
    command.refusal = "Kiln cannot tell whether the word after " + unknown_flag + " is an input";
  } else if (inputs.size() > 1) {
    command.refusal = "it seems to have several inputs: " + inputs[0] + " and " + inputs[1];
  } else if (given.contains("-v")) {
    command.refusal = "-v asks to see its steps";
  }
  const auto value_or = [&](const char* flag, const std::string& otherwise) {
    return given[flag].empty() ? otherwise : given[flag];
  };
  command.is_object = suffix == ".o";
  const std::string stem = fs::path(*source).stem();
  const std::string folder = given["-odir"].empty() ? "" : given["-odir"] + "/";
  command.output = value_or("-o", folder + stem + suffix);
  if (given.contains("-MD") || given.contains("-MMD"))
    command.depfile = value_or("-MF", fs::path(command.output).replace_extension(".d"));
  command.depfile_target = folder + value_or("-MT", value_or("-o", stem + ".o"));
  return command;
}

}  // namespace kiln::nvcc
