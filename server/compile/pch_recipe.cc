#include "server/compile/pch_recipe.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/compile/diagnostics.h"
#include "server/compile/normalise.h"
#include "server/compile/path_map.h"
#include "server/compile/worker/protocol.h"

namespace kiln {
namespace {

constexpr std::string_view kEndOfPrefix = "__kiln_end_of_prefix";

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

NvrtcCall with_tripwires(const NvrtcCall& call, const MacroNames& moved, std::string_view mode) {
  NvrtcCall rewritten = call;
  rewritten.options.clear();
  if (!moved.empty()) rewritten.options.emplace_back("-D__kiln_trip()=@");
  for (const Option& option : parse_options(call.options)) {
    if (defines_one_of(option, moved)) {
      // Too many arguments are an error even where the result would only be stringified. Where
      // a pragma has silenced that error, the "@" is another.
      rewritten.options.push_back(fmt::format("-D{}=__kiln_trip(,,)", macro_name(option)));
    } else {
      rewritten.options.insert(rewritten.options.end(), option.arguments.begin(),
                               option.arguments.end());
    }
  }
  rewritten.options.push_back(fmt::format("--{}-pch={}", mode, worker::kPchPath));
  rewritten.options.emplace_back("--pch-messages=false");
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
    } else if (option.spec == nullptr || option.spec->name() != "--frandom-seed") {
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
  // The first declaration is where NVRTC ends the precompiled part.
  std::string& source = rewritten.source = prefix.directives + "static_assert(true, \"\");\n";
  source += "#undef __kiln_trip\n#define __kiln_trip(a, b, c) 19571004\n";
  for (const std::string& name : moved) {
    source += fmt::format("#if {} != 19571004\n#error a header changed it\n#endif\n", name);
  }
  // The tripwires' own error, so that a prefix which silences it is not taken for clean.
  source += fmt::format("#define {0}()\n{0}(,)\n", kEndOfPrefix);
  return rewritten;
}

bool prefix_was_clean(const NvrtcOutput& output) {
  const std::vector<v1::Diagnostic> diagnostics = parse_log(output.log);
  return !diagnostics.empty() && std::ranges::all_of(diagnostics, [](const v1::Diagnostic& each) {
    return each.severity() == v1::Diagnostic::ERROR && contains(each.message(), kEndOfPrefix);
  });
}

NvrtcCall call_with_pch(const NvrtcCall& call, const IncludePrefix& prefix,
                        const MacroNames& moved) {
  NvrtcCall rewritten = with_tripwires(call, moved, "use");
  if (moved.empty()) return rewritten;
  const Macros macros = movable_macros(call.options);
  std::string restored = "#undef __kiln_trip\n";
  for (const std::string& name : moved) {
    restored += fmt::format("#undef {0}\n#define {0} {1}\n", name, macros.at(name));
  }
  const std::string_view before = std::string_view(call.source).substr(0, prefix.end);
  restored += fmt::format("#line {}\n", 1 + std::ranges::count(before, '\n'));
  rewritten.source.insert(prefix.end, restored);
  return rewritten;
}

bool stands_for_plain(const NvrtcOutput& output) {
  // Messages about a macro say where it was defined, and that has moved.
  return output.result == kNvrtcSuccess && !contains(output.log, "macro") &&
         !contains(output.log, "precompiled header");
}

}  // namespace kiln
