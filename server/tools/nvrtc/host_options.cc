#include "server/tools/nvrtc/host_options.h"

#include <fnmatch.h>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "server/tools/nvrtc/volatile_macros.h"

namespace kiln {
namespace {

// Both lists are of the shell's patterns, with spaces between them.
struct HostOption {
  std::string_view spellings;
  // The macros that the option may define.
  std::string_view macros;
};

constexpr std::string_view kMacrosOfTheCpu =
    "__AVX* __SSE* __SSSE3__ __FMA__ __F16C__ __BMI* __POPCNT__ __LZCNT__ __AMX* __FP_FAST_FMA* "
    "__ARM_FEATURE_* __tune_*";

// The first match counts.
constexpr HostOption kHostOptions[] = {
    {"-O0 -W* -w -pedantic* -g -g[0-3] -ggdb* -gdwarf* -gsplit-dwarf -pipe -m64 -pg -shared "
     "-rdynamic -fvisibility* -fdiagnostics-* -fmessage-length=* -fmax-errors=* -f*strict-aliasing "
     "-f*omit-frame-pointer -ffunction-sections -fdata-sections -funroll-loops -f*tree-vectorize "
     "-fno-exceptions -fno-rtti -fno-plt -f*lto -flto=* -f*semantic-interposition -fno-common "
     "-f*asynchronous-unwind-tables -fstack-clash-protection -fno-stack-protector -mcmodel=* "
     "-fdebug-prefix-map=* -ffp-contract=* -fno-gnu-unique -fopenmp-simd"},
    {"-O -O[1-9sgz]", "__OPTIMIZE*"},
    {"-Ofast -ffast-math -fno-math-errno -fno-trapping-math",
     "__OPTIMIZE* __FAST_MATH__ __FINITE_MATH_ONLY__ __NO_MATH_ERRNO__ __NO_TRAPPING_MATH__"},
    {"-fPIC -fpic -fPIE -fpie", "__PIC__ __pic__ __PIE__ __pie__"},
    {"-fopenmp", "_OPENMP _REENTRANT"},
    {"-pthread", "_REENTRANT"},
    {"-fexceptions", "__EXCEPTIONS __cpp_exceptions"},
    {"-fstack-protector*", "__SSP*"},
    {"-fsanitize=address -fsanitize=thread -fsanitize=undefined", "__SANITIZE_*"},
    {"-march* -mtune* -mcpu=* -mavx* -msse* -mssse3 -mfma -mf16c -mbmi* -mpopcnt", kMacrosOfTheCpu},
    // These two are nvcc's own.
    {"*-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__"},
    {"*extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
};

bool matches_any(std::string_view patterns, std::string_view text) {
  const std::string name(text);
  return std::ranges::any_of(split(patterns, ' '), [&](std::string_view pattern) {
    return ::fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0;
  });
}

const HostOption* find_host_option(std::string_view word) {
  const auto* found = std::ranges::find_if(
      kHostOptions, [&](const HostOption& option) { return matches_any(option.spellings, word); });
  return found == std::end(kHostOptions) ? nullptr : found;
}

// The patterns of the macros that a dropped option would have defined.
std::string macros_of_dropped(const Option& option) {
  std::vector<std::string> words = host_compiler_words(option);
  if (option.is(OptionRole::kOptimisation)) words.push_back("-O" + option.value);
  if (option.is(OptionRole::kDropped)) words.push_back(option.arguments.at(0));
  std::string macros;
  for (const std::string& word : words) {
    if (const HostOption* found = find_host_option(word); found && !found->macros.empty())
      macros.append(found->macros).append(" ");
  }
  return macros;
}

bool sets_macro(const Option& option, const std::string& macro) {
  const bool may_set = option.is(OptionRole::kDefine) || option.is(OptionRole::kUndefine) ||
                       option.is(OptionRole::kHostCompiler);
  return may_set && (has_word(option.value, macro) || has_word(option.value, "D" + macro) ||
                     has_word(option.value, "U" + macro));
}

}  // namespace

std::vector<std::string> host_compiler_words(const Option& option) {
  std::string_view list = trim(option.value);
  const bool is_for_preprocessor =
      option.is(OptionRole::kDropped) && option.arguments.at(0).starts_with("-Wp,");
  if (is_for_preprocessor) consume(list, "p,");
  if (!is_for_preprocessor && !option.is(OptionRole::kHostCompiler)) return {};
  if (list.size() > 1 && contains("\"'", list.substr(0, 1)) && list.back() == list.front())
    list = list.substr(1, list.size() - 2);
  // nvcc splits the list at commas, and the shell then splits it at white space.
  std::string spaced(list);
  std::ranges::replace_if(
      spaced, [](char c) { return c == ',' || c == '\t' || c == '\n'; }, ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!words.empty() && has(std::array{"-D", "-U", "-I"}, words.back())) {
      words.back() += word;
    } else {
      words.emplace_back(word);
    }
  }
  return words;
}

bool can_drop_host_option(std::string_view word) {
  // What follows "-Wp" goes to the preprocessor.
  return !word.starts_with("-Wp\\") && find_host_option(word) != nullptr;
}

bool is_host_macro(std::string_view identifier, bool in_nvidias_header) {
  static const std::vector<std::string_view> patterns = [] {
    std::vector<std::string_view> all;
    for (const HostOption& option : kHostOptions)
      std::ranges::copy(split(option.macros, ' '), std::back_inserter(all));
    return all;
  }();
  if (!identifier.starts_with('_')) return false;
  if (in_nvidias_header && (identifier == "_OPENMP" || identifier.starts_with("__CUDACC_") ||
                            identifier == "__EXCEPTIONS" || identifier == "__cpp_exceptions")) {
    return false;
  }
  // This runs for every name in every header, and each pattern is a name or a prefix.
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? identifier.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : identifier == pattern;
  });
}

void check_host_macros(const v1::Program& program, std::string_view in_headers) {
  const std::vector<Option> options =
      parse_options({program.options().begin(), program.options().end()});
  const auto defines_none = [](const Option& option) { return macros_of_dropped(option).empty(); };
  if (std::ranges::all_of(options, defines_none)) return;
  // Entries of release 1.1 have no list, so the texts at hand are scanned again.
  VolatileMacros used;
  used.scan(in_headers);
  used.scan(program.has_source() ? program.source() : program.source_data());
  for (const v1::Header& header : program.headers())
    used.scan(header.has_text() ? header.text() : header.data());
  for (const std::string& macro : used.host_macros()) {
    if (std::ranges::any_of(options, [&](const Option& each) { return sets_macro(each, macro); }))
      continue;
    for (const Option& option : options) {
      if (!matches_any(macros_of_dropped(option), macro)) continue;
      const std::string spelt = valid_utf8(join(option.arguments, " "));
      v1::Error error = make_error(
          v1::INVALID_OPTION,
          fmt::format("'{}' means nothing to NVRTC, but with nvcc it may define {}, which the "
                      "program uses",
                      spelt, macro));
      error.add_names(spelt);
      add_fix(error, fmt::format("add -D{0} or -U{0}, to say which code you want; for the kiln "
                                 "command, write -D{0} or --option=-U{0}",
                                 macro));
      throw Refusal(error);
    }
  }
}

}  // namespace kiln
