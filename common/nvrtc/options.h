// Parses the compile options that Kiln knows, in all their spellings. The table in options.cc is an
// allow-list: an option that is not in the table never reaches NVRTC.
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
  // The options of the roles below are not NVRTC's, or are not passed on to NVRTC.
  kSystemInclude,
  kGenerateCode,
  kOptimisation,
  kFrontEnd,
  // Hands its value to the host's compiler, which preprocesses device code too.
  kHostCompiler,
  kDefaultStream,
  // Configures NVRTC's automatic precompiled headers, which Kiln replaces with its own.
  kAutomaticPch,
  // Cannot change device code, except through a macro that host_options.h watches for.
  kDropped,
  kRefused,
};

struct OptionSpec {
  enum Value { kNone, kRequired, kOptional };

  // The option's spellings, separated by '|'. NVRTC's spelling comes first.
  std::string_view names;
  Value value = kNone;
  OptionRole role = OptionRole::kPlain;
  // For a refused option, advice on what to do instead. For an option whose value is optional, the
  // value that applies when none is given.
  std::string_view note = {};
  // For an option that nvcc has always had, the first NVRTC release that accepts it, such as 13010
  // for 13.1. The option is dropped for earlier releases.
  uint32_t since = 0;

  std::string_view name() const { return names.substr(0, names.find('|')); }
};

struct Option {
  // Null if the option is not known.
  const OptionSpec* spec = nullptr;
  std::string value;
  // The one or two arguments from which the option was parsed. The last argument ends with `value`.
  std::vector<std::string> arguments;

  bool is(OptionRole role) const { return spec != nullptr && spec->role == role; }
};

// Groups arguments into options with their values, in NVRTC's spellings and nvcc's. Never fails: an
// unknown option gets a null `spec`.
std::vector<Option> parse_options(const std::vector<std::string>& arguments);

// These escape and unescape commas in the value of a -D option. As for nvcc, "\," is a comma that
// does not start another macro.
std::string with_commas_escaped(std::string_view value);
std::string with_commas_unescaped(std::string_view value);

}  // namespace kiln
