#include "server/tools/nvrtc/pch/recipe.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/inputs/path_map.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/nvrtc/normalise.h"
#include "server/tools/nvrtc/worker/protocol.h"

namespace kiln {
namespace {

constexpr std::string_view kEndOfPrefix = "__kiln_end_of_prefix";

// The first declaration in the source is where NVRTC ends the precompiled part, so the last header
// has one too: some releases forget a pragma that no declaration has followed yet. And NVRTC names
// internal symbols after the first external definition, which it recalls from a PCH only on
// meeting another definition.
const std::string kAfterPrefix = fmt::format(
    "#include <{}>\n__device__ inline void __kiln_after_prefix() {{}}\n", kLastPrecompiledHeader);

bool defines_one_of(const Option& option, const auto& names) {
  return option.is(OptionRole::kDefine) && names.contains(std::string(macro_name(option)));
}

// Source text has trigraphs, raw strings, comments and line splices, which an option lacks.
bool reads_the_same_in_source(std::string_view value) {
  const auto is_plain = [](char c) {
    return is_identifier_char(c) || contains(" =+-*/<>!&|^~(),.:[]{}", {&c, 1});
  };
  return std::ranges::all_of(value, is_plain) && !contains(value, "/*") && !contains(value, "//");
}

// A macro's invocation that never ends. Most errors can be silenced by a pragma, and most tokens
// can be stringified, but this is an error wherever it is expanded.
constexpr std::string_view kTripwire = "__kiln_trip((((((((((((((((";

NvrtcCall with_tripwires(const NvrtcCall& call, const MacroNames& moved, std::string_view mode) {
  NvrtcCall rewritten = call;
  rewritten.header_names.emplace_back(kLastPrecompiledHeader);
  rewritten.header_texts.emplace_back("static_assert(true, \"\");\n");
  rewritten.options.clear();
  if (!moved.empty()) rewritten.options.emplace_back("-D__kiln_trip(a)=@");
  for (const Option& option : parse_options(call.options)) {
    if (defines_one_of(option, moved)) {
      rewritten.options.push_back(fmt::format("-D{}={}", macro_name(option), kTripwire));
    } else {
      rewritten.options.insert(rewritten.options.end(), option.arguments.begin(),
                               option.arguments.end());
    }
  }
  rewritten.options.push_back(fmt::format("--{}-pch={}", mode, worker::kPchPath));
  rewritten.options.emplace_back("--pch-messages=false");
  // A template that is instantiated early would miss the overloads that the source adds.
  rewritten.options.emplace_back("--instantiate-templates-in-pch=false");
  return rewritten;
}

}  // namespace

Macros movable_macros(const std::vector<std::string>& options) {
  Macros movable;
  MacroNames seen;
  for (const Option& option : parse_options(options)) {
    if (!option.is(OptionRole::kDefine) && !option.is(OptionRole::kUndefine)) continue;
    const std::string name(macro_name(option));
    std::string_view value = option.value;
    const bool simple = option.is(OptionRole::kDefine) && !name.empty() && consume(value, name) &&
                        (value.empty() || value[0] == '=') && reads_the_same_in_source(value);
    if (seen.insert(name).second && simple) {
      movable[name] = value.empty() ? "1" : value.substr(1);
    } else {
      movable.erase(name);
    }
  }
  return movable;
}

std::string pch_context(const NvrtcCall& call, const Macros& movable) {
  Hasher hasher;
  hasher.add("folder", folder_of(call.name));
  for (const Option& option : parse_options(call.options)) {
    if (defines_one_of(option, movable)) {
      hasher.add("macro", macro_name(option));
    } else if (!option.is(OptionRole::kSeed)) {
      for (const std::string& argument : option.arguments) hasher.add("option", argument);
    }
  }
  for (size_t i = 0; i < call.header_names.size(); ++i) {
    hasher.add("header name", call.header_names[i]).add("header text", call.header_texts[i]);
  }
  return hasher.finish();
}

NvrtcCall prefix_call(const NvrtcCall& call, const IncludePrefix& prefix, const MacroNames& moved,
                      bool create) {
  NvrtcCall rewritten = with_tripwires(call, moved, create ? "create" : "use");
  rewritten.name_expressions.clear();
  std::string& source = rewritten.source = prefix.directives + kAfterPrefix;
  // With this, a tripwire that is still in place starts a sum.
  source += "#undef __kiln_trip\n#define __kiln_trip 19571004 +\n";
  const std::string closing(static_cast<size_t>(std::ranges::count(kTripwire, '(')), ')');
  for (const std::string& name : moved)
    source +=
        fmt::format("#if {} 0 {} != 19571004\n#error a header changed it\n#endif\n", name, closing);
  source += fmt::format("static_assert(false, \"{}\");\n", kEndOfPrefix);
  return rewritten;
}

std::string complaint_about_prefix(const NvrtcOutput& output) {
  const std::vector<v1::Diagnostic> diagnostics = parse_log(output.log);
  for (const v1::Diagnostic& each : diagnostics) {
    if (each.severity() != v1::Diagnostic::ERROR || !contains(each.message(), kEndOfPrefix))
      return fmt::format("{}:{}: {}", each.file(), each.line(), each.message());
  }
  return diagnostics.empty() ? "NVRTC did not reach the end of the includes" : "";
}

NvrtcCall call_with_pch(const NvrtcCall& call, const IncludePrefix& prefix,
                        const MacroNames& moved) {
  NvrtcCall rewritten = with_tripwires(call, moved, "use");
  const Macros macros = movable_macros(call.options);
  std::string restored = kAfterPrefix;
  for (const std::string& name : moved) {
    restored += fmt::format("#undef {0}\n#define {0} {1}\n", name, macros.at(name));
  }
  const std::string_view before = std::string_view(call.source).substr(0, prefix.end);
  restored += fmt::format("#line {}\n", 1 + std::ranges::count(before, '\n'));
  rewritten.source.insert(prefix.end, restored);
  return rewritten;
}

std::string_view why_not_as_plain(const NvrtcOutput& output) {
  if (output.result != kNvrtcSuccess) return "a compile that fails is done again without it";
  if (contains(output.log, "precompiled header"))
    return "NVRTC did not take the one that was built";
  if (contains(output.log, "macro")) return "its log speaks of a macro, whose place one would move";
  return "";
}

}  // namespace kiln
