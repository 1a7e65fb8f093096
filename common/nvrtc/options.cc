#include "common/nvrtc/options.h"

#include <unordered_map>

#include "common/base/text.h"

namespace kiln {
namespace {

using enum OptionRole;
using enum OptionSpec::Value;

constexpr std::string_view kPchAdvice = "leave it out: Kiln manages precompiled headers itself";
constexpr std::string_view kTileAdvice = "call NVRTC directly: Kiln does not make Tile IR";
constexpr std::string_view kFileAdvice = "leave it out: a compile may not read or write files";

constexpr OptionSpec kOptions[] = {
    {"--define-macro|-D", kRequired, kDefine},
    {"--undefine-macro|-U", kRequired, kUndefine},
    {"--include-path|-I", kRequired, kIncludePath},
    {"--pre-include|-include", kRequired, kPreInclude},
    {"--gpu-architecture|-arch", kRequired, kArchitecture},
    {"--ptxas-options|-Xptxas", kRequired, kPtxas},
    {"--device-debug|-G", kNone, kEmbedsPaths},
    {"--generate-line-info|-lineinfo", kNone, kEmbedsPaths},
    {"--dlink-time-opt|-dlto|--lto|-lto", kNone, kLto},
    {"--std|-std", kRequired},
    {"--device-c|-dc"},
    {"--device-w|-dw"},
    {"--relocatable-device-code|-rdc", kOptional, kPlain, "true"},
    {"--extensible-whole-program|-ewp"},
    {"--dopt|-dopt", kOptional, kPlain, "on"},
    {"--Ofast-compile|-Ofc", kRequired},
    {"--maxrregcount|-maxrregcount", kRequired},
    {"--ftz|-ftz", kOptional, kPlain, "true"},
    {"--prec-sqrt|-prec-sqrt", kOptional, kPlain, "true"},
    {"--prec-div|-prec-div", kOptional, kPlain, "true"},
    {"--fmad|-fmad", kOptional, kPlain, "true"},
    {"--use_fast_math|-use_fast_math|--use-fast-math|-use-fast-math"},
    {"--extra-device-vectorization|-extra-device-vectorization"},
    {"--modify-stack-limit|-modify-stack-limit", kOptional, kPlain, "true"},
    {"--gen-opt-lto|-gen-opt-lto"},
    {"--jump-table-density|-jtd", kRequired},
    {"--device-stack-protector|-device-stack-protector", kOptional, kPlain, "true"},
    {"--no-cache|-no-cache"},
    {"--frandom-seed|-frandom-seed", kRequired, kSeed},
    {"--no-source-include|-no-source-include"},
    {"--builtin-move-forward|-builtin-move-forward", kOptional, kPlain, "true"},
    {"--builtin-initializer-list|-builtin-initializer-list", kOptional, kPlain, "true"},
    {"--disable-warnings|-w"},
    {"--restrict|-restrict"},
    {"--device-as-default-execution-space|-default-device"},
    {"--device-int128|-device-int128"},
    {"--device-float128|-device-float128"},
    {"--optimization-info|-opt-info", kRequired},
    {"--display-error-number|-err-no|--display_error_number"},
    {"--no-display-error-number|-no-err-no"},
    {"--diag-error|-diag-error|--diag_error", kRequired},
    {"--diag-suppress|-diag-suppress|--diag_suppress", kRequired},
    {"--diag-warn|-diag-warn|--diag_warning", kRequired},
    {"--brief-diagnostics|-brief-diag", kOptional, kPlain, "true"},
    {"--split-compile|-split-compile", kRequired},
    {"--fdevice-syntax-only|-fdevice-syntax-only"},
    {"--minimal|-minimal"},
    {"--version-ident|-dQ", kOptional, kPlain, "true"},
    {"--ffinite-math-only|-ffinite-math-only"},
    {"--fno-signed-zeros|-fno-signed-zeros"},
    {"--fmax-errors|-fmax-errors", kRequired},
    {"--utf-8|-utf-8"},
    {"--Wreorder|-Wreorder", kNone, kPlain, "", 13010},
    {"--Wconversion|-Wconversion", kNone, kPlain, "", 13040},
    {"--warning-as-error|-Werror|--Werror", kRequired, kWarningsAsErrors, "", 13010},

    {"--system-include|-isystem|-idirafter", kRequired, kSystemInclude},
    {"--generate-code|-gencode|--gpu-code|-code", kRequired, kGenerateCode},
    {"--optimize|-O", kOptional, kOptimisation},
    {"-Xcudafe", kRequired, kFrontEnd},
    {"--compiler-options|-Xcompiler", kRequired, kHostCompiler},
    {"--default-stream|-default-stream", kRequired, kDefaultStream},

    {"--expt-relaxed-constexpr|-expt-relaxed-constexpr|--expt-extended-lambda|"
     "-expt-extended-lambda|--extended-lambda|-extended-lambda|--debug|-g|--compile|-c|--cubin|"
     "-cubin|--shared|-shared|--m64|-m64|-fPIC|-fpic|-pthread|-fopenmp|--keep|-keep|--save-temps|"
     "-save-temps|--verbose|-v|--resource-usage|-res-usage|--source-in-ptx|-src-in-ptx|"
     "--forward-unknown-to-host-compiler|-forward-unknown-to-host-compiler|"
     "--forward-unknown-to-host-linker|-forward-unknown-to-host-linker|--forward-unknown-opts|"
     "-forward-unknown-opts|--allow-unsupported-compiler|-allow-unsupported-compiler|"
     "--no-exceptions|-noeh|--no-compress|-no-compress|--use-local-env|--profile|-pg|-MD|-MMD|-MP|"
     "--generate-dependencies-with-compile|--Wno-deprecated-gpu-targets|"
     "--Wno-deprecated-declarations|--Wext-lambda-captures-this",
     kNone, kDropped},
    {"--compiler-bindir|-ccbin|--linker-options|-Xlinker|"
     "--nvlink-options|-Xnvlink|--archive-options|-Xarchive|-Xfatbin|--library-path|-L|--library|"
     "-l|--machine|-m|--x|-x|--threads|-t|--cudart|-cudart|"
     "--cudadevrt|-cudadevrt|--keep-dir|-keep-dir|-W|--compress-mode|"
     "-compress-mode|-MF|-MT|--dependency-output|-march|-mtune|-fvisibility|"
     "--static-global-template-stub|-static-global-template-stub|--device-entity-has-hidden-"
     "visibility|-device-entity-has-hidden-visibility|--ftemplate-backtrace-limit|"
     "-ftemplate-backtrace-limit|--output-file|-o",
     kRequired, kDropped},

    {"--ptx|-ptx", kNone, kRefused, "ask for PTX as the output kind (--emit ptx)"},
    {"--fatbin|-fatbin", kNone, kRefused, "ask for a fatbin as the output kind (--emit fatbin)"},
    {"--ltoir|-ltoir", kNone, kRefused, "ask for LTO IR as the output kind (--emit lto-ir)"},
    {"-ffast-math", kNone, kRefused,
     "write --use_fast_math for fast maths in device code, or else leave it out"},
    {"--optix-ir|-optix-ir", kNone, kRefused, "call NVRTC directly: Kiln does not make OptiX IR"},
    {"--preprocess|-E|-M|-MM|-H", kNone, kRefused, "`kiln explain` lists the headers read"},
    {"-Xcicc", kRequired, kRefused, "leave it out: NVRTC passes no options to its optimiser"},
    {"--options-file|-optf", kRequired, kRefused, "pass the options themselves"},
    {"--pch|-pch", kNone, kAutomaticPch, kPchAdvice},
    {"--pch-dir|-pch-dir", kRequired, kAutomaticPch, kPchAdvice},
    {"--pch-verbose|-pch-verbose", kRequired, kAutomaticPch, kPchAdvice},
    {"--pch-messages|-pch-messages", kRequired, kAutomaticPch, kPchAdvice},
    {"--instantiate-templates-in-pch|-instantiate-templates-in-pch", kRequired, kAutomaticPch,
     kPchAdvice},
    {"--create-pch|-create-pch|--use-pch|-use-pch", kRequired, kRefused, kPchAdvice},
    {"--enable-tile|-enable-tile|--tile-only|-tile-only|--simt-only|-simt-only|--default-tile|"
     "-default-tile|--diagnose-implicit-tile-var|-diagnose-implicit-tile-var",
     kNone, kRefused, kTileAdvice},
    {"--tile-preview|-tile-preview", kRequired, kRefused, kTileAdvice},
    {"--use-bundled-headers|-use-bundled-headers", kRequired, kRefused,
     "leave it out: Kiln adds its toolchain's CUDA headers, and -I adds others"},
    {"--time|-time|--fdevice-time-trace|-fdevice-time-trace", kRequired, kRefused, kFileAdvice},
};

// These take a value with nothing in between: -DX, -O3, -Wall.
constexpr std::string_view kGluedNames[] = {"-isystem", "-D", "-U", "-I", "-L",
                                            "-l",       "-O", "-W", "-t"};

const OptionSpec* find_spec(std::string_view name) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const OptionSpec*> specs;
    for (const OptionSpec& spec : kOptions) {
      for (const std::string_view spelling : split(spec.names, '|')) specs.emplace(spelling, &spec);
    }
    return specs;
  }();
  const auto found = index.find(name);
  return found == index.end() ? nullptr : found->second;
}

// Whether a name that stands alone takes the next argument as its value.
bool takes_next(const OptionSpec& spec, std::string_view next) {
  if (spec.value == kNone) return false;
  // nvcc's -Werror has a value, and a host compiler's has none.
  if ((spec.role == kDropped || spec.role == kWarningsAsErrors) && next.starts_with('-'))
    return false;
  return spec.value == kRequired || (!next.empty() && !next.starts_with('-'));
}

// nvcc's options that hand their value, which may look like an option, to a host tool.
bool forwards(std::string_view name) {
  return name.starts_with("-X") || name.ends_with("-options");
}

}  // namespace

std::vector<Option> parse_options(const std::vector<std::string>& arguments) {
  std::vector<Option> options;
  options.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    Option& option = options.emplace_back();
    option.arguments.push_back(arguments[i]);
    std::string_view text = arguments[i];
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    const size_t end = text.find_first_of("= \t");
    const std::string_view name = text.substr(0, end);
    option.spec = find_spec(name);
    if (option.spec == nullptr) {
      const auto glued = [&](std::string_view prefix) { return text.starts_with(prefix); };
      const auto* prefix = std::find_if(std::begin(kGluedNames), std::end(kGluedNames), glued);
      if (prefix == std::end(kGluedNames)) continue;
      option.spec = find_spec(*prefix);
      option.value = text.substr(prefix->size());
    } else if (end != std::string_view::npos) {
      option.value = text.substr(std::min(text.find_first_not_of(" \t", end + 1), text.size()));
      if (option.spec->value == kNone && !option.value.empty()) option.spec = nullptr;
    } else if (i + 1 < arguments.size() &&
               (forwards(name) || takes_next(*option.spec, arguments[i + 1]))) {
      option.value = arguments[++i];
      option.arguments.push_back(option.value);
    }
  }
  return options;
}

std::string with_commas_escaped(std::string_view value) { return replace_all(value, ",", "\\,"); }

std::string with_commas_unescaped(std::string_view value) { return replace_all(value, "\\,", ","); }

}  // namespace kiln
