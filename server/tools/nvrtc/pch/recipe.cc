#include "server/tools/nvrtc/pch/recipe.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/inputs/path_map.h"
#include "server/tools/nvrtc/normalise.h"
#include "server/tools/nvrtc/pch/logs.h"
#include "server/tools/nvrtc/worker/protocol.h"

namespace kiln {
namespace {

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

NvrtcCall with_tripwires(const NvrtcCall& call, const MacroNames& moved) {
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
  return rewritten;
}

// Its source is the prefix, or what stands for that.
NvrtcCall with_pch(const NvrtcCall& call, const IncludePrefix& prefix, const MacroNames& moved,
                   std::string_view mode) {
  NvrtcCall rewritten = with_tripwires(call, moved);
  rewritten.options.push_back(fmt::format("--{}-pch={}", mode, worker::kPchPath));
  rewritten.options.emplace_back("--pch-messages=false");
  // A template that is instantiated early would miss the overloads that the source adds.
  rewritten.options.emplace_back("--instantiate-templates-in-pch=false");
  rewritten.source = prefix.text;
  if (!prefix.as_header) return rewritten;
  rewritten.header_names.push_back(prefix_header_of(call));
  rewritten.header_texts.push_back(prefix.depends_on_name()
                                       ? fmt::format("#line 1 \"{}\"\n{}", call.name, prefix.text)
                                       : prefix.with_macros_refused);
  rewritten.source = fmt::format("#include <{}>\n", rewritten.header_names.back());
  return rewritten;
}

NvrtcCall ended_after_prefix(NvrtcCall call, const MacroNames& moved) {
  call.name_expressions.clear();
  // With this, a tripwire that is still in place starts a sum.
  call.source += kAfterPrefix + "#undef __kiln_trip\n#define __kiln_trip 19571004 +\n";
  const std::string closing(static_cast<size_t>(std::ranges::count(kTripwire, '(')), ')');
  for (const std::string& name : moved) {
    call.source +=
        fmt::format("#if {} 0 {} != 19571004\n#error a header changed it\n#endif\n", name, closing);
  }
  call.source += fmt::format("static_assert(false, \"{}\");\n", kEndOfPrefix);
  return call;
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

std::string prefix_header_of(const NvrtcCall& call) {
  return before_base_name(call.name) + kPrefixHeader;
}

std::vector<IncludePrefix> prefixes_of(const NvrtcCall& call) {
  std::string macros;
  for (const Option& option : parse_options(call.options)) {
    if (option.is(OptionRole::kDefine)) macros.append(macro_name(option)).push_back(' ');
  }
  std::vector<IncludePrefix> prefixes = include_prefixes(call.source, macros);
  // The name goes into an #include and a #line.
  const auto is_plain = [](char c) { return is_identifier_char(c) || contains(" +-./", {&c, 1}); };
  if (call.name.empty() || contains(call.name, "//") || !std::ranges::all_of(call.name, is_plain))
    std::erase_if(prefixes, std::mem_fn(&IncludePrefix::as_header));
  return prefixes;
}

NvrtcCall prefix_call(const NvrtcCall& call, const IncludePrefix& prefix, const MacroNames& moved,
                      bool create) {
  return ended_after_prefix(with_pch(call, prefix, moved, create ? "create" : "use"), moved);
}

NvrtcCall plain_prefix_call(const NvrtcCall& call, const IncludePrefix& prefix,
                            const MacroNames& moved) {
  NvrtcCall rewritten = with_tripwires(call, moved);
  rewritten.source = prefix.text;
  return ended_after_prefix(std::move(rewritten), moved);
}

NvrtcCall call_with_pch(const NvrtcCall& call, const IncludePrefix& prefix,
                        const MacroNames& moved) {
  NvrtcCall rewritten = with_pch(call, prefix, moved, "use");
  const std::string_view before = std::string_view(call.source).substr(0, prefix.end);
  std::string& source = rewritten.source;
  if (!prefix.as_header) source = before;
  source += kAfterPrefix;
  const Macros macros = movable_macros(call.options);
  for (const std::string& name : moved)
    source += fmt::format("#undef {0}\n#define {0} {1}\n", name, macros.at(name));
  source += fmt::format("#line {}\n", 1 + std::ranges::count(before, '\n'));
  source.append(call.source, prefix.end);
  return rewritten;
}

}  // namespace kiln
