#include "client/tools/nvcc/command.h"

#include "common/base/files.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

// Each is a list of names with a space on both sides of each.
bool is_among(std::string_view name, std::string_view names) {
  return contains(names, fmt::format(" {} ", name));
}

constexpr std::string_view kOutputFlags = " -o --output-file ";
constexpr std::string_view kDepfileFlags = " -MF --dependency-output ";
constexpr std::string_view kTargetFlags = " -MT --dependency-target-name ";
constexpr std::string_view kIncludeFlags = " -I --include-path -isystem --system-include ";
constexpr std::string_view kPreIncludeFlags = " -include --pre-include ";
// The value of one that is missing here passes for a second input, so that nvcc runs as it is.
constexpr std::string_view kOtherFlagsWithValue =
    " -l --library -D --define-macro -U --undefine-macro -L --library-path -odir --output-directory"
    " -ccbin --compiler-bindir -arbin --archiver-binary -cudart --cudart -cudadevrt --cudadevrt"
    " -ldir --libdevice-directory -target-dir --target-directory -opt-info --optimization-info"
    " -O --optimize -Ofc --Ofast-compile -dopt --dopt -ftemplate-backtrace-limit"
    " --ftemplate-backtrace-limit -ftemplate-depth --ftemplate-depth -x --x -std --std -m --machine"
    " -Xcompiler --compiler-options -Xlinker --linker-options -Xarchive --archive-options -Xptxas"
    " --ptxas-options -Xnvlink --nvlink-options -Xcudafe -Xcicc -Xfatbin -t --threads"
    " -static-global-template-stub --static-global-template-stub -split-compile --split-compile"
    " -device-entity-has-hidden-visibility --device-entity-has-hidden-visibility"
    " -split-compile-extended --split-compile-extended -keep-dir --keep-dir -time --time"
    " -arch --gpu-architecture -code --gpu-code -gencode --generate-code -e --entries"
    " -rdc --relocatable-device-code -maxrregcount --maxrregcount -ftz --ftz -prec-div --prec-div"
    " -prec-sqrt --prec-sqrt -fmad --fmad -default-stream --default-stream -Werror --Werror"
    " -diag-error --diag-error -diag-suppress --diag-suppress -diag-warn --diag-warn"
    " -brief-diag --brief-diagnostics -jtd --jump-table-density -compress-mode --compress-mode"
    " -device-stack-protector --device-stack-protector -frandom-seed --frandom-seed"
    " -optf --options-file ";
constexpr std::string_view kDependencyFlags =
    " -MD --generate-dependencies-with-compile -MMD"
    " --generate-nonsystem-dependencies-with-compile ";
constexpr std::string_view kFlagsThatCompileNothing =
    " -E --preprocess -M --generate-dependencies -MM --generate-nonsystem-dependencies -dryrun"
    " --dryrun -V --version -h --help -clean --clean-targets ";
constexpr std::string_view kSourceSuffixes = " .cu .c .cc .cpp .cxx .ptx ";

// The suffix of the output that a flag asks for, or null.
const char* suffix_of_mode(std::string_view flag) {
  if (is_among(flag, " -c --compile -dc --device-c -dw --device-w ")) return ".o";
  if (is_among(flag, " -cubin --cubin ")) return ".cubin";
  if (is_among(flag, " -ptx --ptx ")) return ".ptx";
  return is_among(flag, " -fatbin --fatbin ") ? ".fatbin" : nullptr;
}

bool takes_value(std::string_view flag) {
  return std::ranges::any_of(std::array{kOutputFlags, kDepfileFlags, kTargetFlags, kIncludeFlags,
                                        kPreIncludeFlags, kOtherFlagsWithValue},
                             [&](std::string_view names) { return is_among(flag, names); });
}

struct Argument {
  // Empty for an input.
  std::string flag;
  std::optional<std::string> value;
  // The index of the word that ends with the value.
  size_t word;
};

std::vector<Argument> arguments_of(const std::vector<std::string>& words) {
  std::vector<Argument> all;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string flag = word.substr(0, word.find('='));
    if (!word.starts_with('-') || word == "-") {
      all.push_back({"", word, i});
    } else if (takes_value(flag) && flag != word) {
      all.push_back({flag, word.substr(flag.size() + 1), i});
    } else if (takes_value(flag) && i + 1 < words.size()) {
      ++i;
      all.push_back({flag, words[i], i});
    } else if (word.starts_with("-I")) {
      all.push_back({"-I", word.substr(2), i});
    } else {
      all.push_back({word, std::nullopt, i});
    }
  }
  return all;
}

std::string with_movable_folder(const std::string& file, Folders& folders) {
  const size_t slash = file.rfind('/');
  if (slash == std::string::npos) return file;
  return folders.add_movable(file.substr(0, slash)) + file.substr(slash);
}

// Notes an argument that has a value, and returns what stands for that in the key.
std::string note_value(const std::string& flag, const std::string& value, Invocation& invocation) {
  if (flag.empty() || is_among(flag, kPreIncludeFlags))
    return with_movable_folder(value, invocation.folders);
  if (is_among(flag, kIncludeFlags)) return invocation.folders.add_movable(value);
  if (is_among(flag, kDepfileFlags)) {
    invocation.depfile = value;
  } else if (is_among(flag, kTargetFlags)) {
    invocation.depfile_target = value;
  } else {
    return value;
  }
  return "";
}

void check_is_file(const Invocation& invocation, const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(invocation.absolute(path), ignored);
  const bool is_descriptor = path == "-" || path.starts_with("/proc/") ||
                             path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
  if (is_descriptor || (fs::exists(status) && !fs::is_regular_file(status)))
    throw std::runtime_error(path + " is not a regular file");
}

}  // namespace

std::string Invocation::variable(const std::string& name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

std::string Invocation::absolute(std::string_view path) const {
  return absolute_in(working_directory, path);
}

bool Invocation::is_generated_folder(std::string_view folder) const {
  return !generated_folder.empty() && normal_folder(absolute(folder)) == generated_folder;
}

bool Invocation::is_below_generated_folder(std::string_view file) const {
  if (generated_folder.empty()) return false;
  const std::string folder = normal_folder(folder_of(absolute(file)));
  return folder != generated_folder && is_within(folder, generated_folder);
}

void rewrite_input_paths(std::vector<std::string>& arguments,
                         const std::function<std::string(const std::string&, bool)>& rewrite) {
  for (const auto& [flag, value, index] : arguments_of(arguments)) {
    const bool is_folder = is_among(flag, kIncludeFlags);
    if (!value || !(is_folder || flag.empty() || is_among(flag, kPreIncludeFlags))) continue;
    std::string& word = arguments[index];
    word.replace(word.size() - value->size(), value->size(), rewrite(*value, is_folder));
  }
}

bool parse_command(Invocation& invocation) {
  std::vector<std::string> inputs;
  const char* suffix = nullptr;
  bool has_source = false;
  bool has_depfile = false;
  bool is_verbose = false;
  for (const auto& [flag, value, word] : arguments_of(invocation.arguments)) {
    if (is_among(flag, kFlagsThatCompileNothing)) return false;
    if (value && is_among(flag, kOutputFlags)) {
      invocation.output = *value;
      continue;
    }
    if (suffix_of_mode(flag) != nullptr) suffix = suffix_of_mode(flag);
    has_depfile |= is_among(flag, kDependencyFlags);
    is_verbose |= is_among(flag, " -v --verbose ");
    invocation.key_words.push_back(flag);
    if (!value) continue;
    invocation.key_words.push_back(note_value(flag, *value, invocation));
    if (flag.empty()) inputs.push_back(*value);
    has_source |=
        is_among(flag, " -x --x ") ||
        (flag.empty() && is_among(fs::path(*value).extension().native(), kSourceSuffixes));
  }
  if (!has_source || inputs.empty()) return false;
  if (suffix == nullptr) {
    throw std::runtime_error(
        fmt::format("only -c, -cubin, -ptx and -fatbin are cached, and the command for {} has none",
                    base_name(inputs[0])));
  }
  if (inputs.size() > 1) {
    throw std::runtime_error(
        fmt::format("it seems to have several inputs: {} and {}", inputs[0], inputs[1]));
  }
  if (is_verbose) throw std::runtime_error("-v asks to see its steps");

  invocation.source = inputs[0];
  invocation.is_object = std::string_view(suffix) == ".o";
  if (invocation.output.empty()) invocation.output = fs::path(inputs[0]).stem().native() + suffix;
  if (!has_depfile) {
    invocation.depfile.clear();
  } else if (invocation.depfile.empty()) {
    invocation.depfile = fs::path(invocation.output).replace_extension(".d");
  }
  if (invocation.depfile_target.empty()) invocation.depfile_target = invocation.output;
  check_is_file(invocation, invocation.source);
  check_is_file(invocation, invocation.output);
  std::error_code absent;
  if (fs::equivalent(invocation.absolute(invocation.source), invocation.absolute(invocation.output),
                     absent))
    throw std::runtime_error("its output is its source");
  if (has_depfile) check_is_file(invocation, invocation.depfile);
  return true;
}

}  // namespace kiln::nvcc
