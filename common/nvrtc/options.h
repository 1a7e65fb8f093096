// The options that Kiln knows, and how they are spelt. This table is the allow-list: what is not
// in it never reaches NVRTC.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

enum class OptionRole {
  // Handed to NVRTC as it is.
  kPlain,
  kDefine,
  kUndefine,
  kIncludePath,
  kPreInclude,
  kArchitecture,
  kPtxas,
  // Makes NVRTC write file paths into its output.
  kEmbedsPaths,
  kLto,
  kSeed,
  kWarningsAsErrors,
  // From here on, nothing is NVRTC's or allowed through to it.
  kSystemInclude,
  kGenerateCode,
  kOptimisation,
  kFrontEnd,
  // Hands its value to the host's compiler, which preprocesses device code too.
  kHostCompiler,
  kDefaultStream,
  // Sets up NVRTC's own automatic precompiled headers, which Kiln's take the place of.
  kAutomaticPch,
  // Cannot change device code, except through a macro that host_options.h watches for.
  kDropped,
  kRefused,
};

struct OptionSpec {
  enum Value { kNone, kRequired, kOptional };

  // NVRTC's name comes first. Names are split by '|'.
  std::string_view names;
  Value value = kNone;
  OptionRole role = OptionRole::kPlain;
  // What to do instead of a refused option, or the value that a bare optional one stands for.
  std::string_view note = {};
  // For an option that nvcc has always had: the NVRTC release that took it up, as 13010 for 13.1.
  // For an earlier one it is dropped.
  uint32_t since = 0;

  std::string_view name() const { return names.substr(0, names.find('|')); }
};

struct Option {
  // Null if the option is not known.
  const OptionSpec* spec = nullptr;
  std::string value;
  // The one or two arguments that spelt it. The last one ends with `value`.
  std::vector<std::string> arguments;

  bool is(OptionRole role) const { return spec != nullptr && spec->role == role; }
};

// Pairs names with values, in NVRTC's spellings and nvcc's. Never fails.
std::vector<Option> parse_options(const std::vector<std::string>& arguments);

// In the value of a -D, "\," is a comma that does not start another macro, as it is to nvcc.
std::string with_commas_escaped(std::string_view value);
std::string with_commas_unescaped(std::string_view value);

}  // namespace kiln
