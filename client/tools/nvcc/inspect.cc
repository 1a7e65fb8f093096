// nvcc starts each step with `sh -c`, and quotes its options too weakly to keep the shell from
// expanding them. The shell reads its variables in a way that the tracer cannot see.
#include "client/tools/nvcc/nvcc.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

constexpr std::string_view kWildcards = "*?[";

bool is_set_by_shell(std::string_view name) {
  constexpr std::array kNames = {"_",      "DIRSTACK", "EUID",   "GROUPS",  "HOSTNAME", "HOSTTYPE",
                                 "LINENO", "MACHTYPE", "OLDPWD", "OSTYPE",  "PPID",     "PWD",
                                 "RANDOM", "SECONDS",  "SHELL",  "SRANDOM", "UID"};
  return has(kNames, name) || name.starts_with("BASH") || name.starts_with("EPOCH");
}

bool is_set_for_tracer(std::string_view name) {
  return has(std::array{"TMPDIR", "LD_PRELOAD", "CCACHE_DISABLE"}, name) ||
         name.starts_with(kTraceVariable);
}

// `rest` is what follows a dollar sign.
void add_variable(std::string_view rest, bool is_quoted, const Invocation& invocation,
                  Findings& found) {
  const bool has_braces = consume(rest, "{");
  const std::string name(leading_identifier(rest));
  if (name.empty() || is_digit(name[0]) ||
      (has_braces && !rest.substr(name.size()).starts_with('}'))) {
    found.refusal = "the shell expands a $ in its options that is not a plain variable";
    return;
  }
  found.variables.insert(name);
  found.was_disturbed |= is_set_for_tracer(name);
  if (is_set_by_shell(name) || is_set_for_tracer(name)) {
    found.refusal = "the shell expands $" + name + " in its options";
  } else if (!is_quoted &&
             invocation.variable(name).find_first_of(kWildcards) != std::string::npos) {
    found.refusal = "the shell expands a wildcard in $" + name;
  }
}

void add_command(std::string_view command, const Invocation& invocation, Findings& found) {
  char quote = 0;
  for (size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    const std::string_view rest = command.substr(at + 1);
    if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == '\'') {
      continue;
    } else if (c == '\\') {
      ++at;
    } else if (c == '$') {
      add_variable(rest, quote != 0, invocation, found);
    } else if (c == '`') {
      found.refusal = "the shell runs a command in backquotes in its options";
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (quote == 0 && kWildcards.find(c) != std::string_view::npos) {
      found.refusal = "the shell expands a wildcard in its options";
    } else if (quote == 0 && c == '~' && at > 0 && contains(" \t=:", command.substr(at - 1, 1))) {
      found.variables.insert("HOME");
      if (!rest.empty() && !rest.starts_with('/') && !rest.starts_with(' '))
        found.refusal = "the shell expands ~NAME in its options";
    }
  }
}

}  // namespace

Findings inspect(const Trace& trace, const Invocation& invocation) {
  Findings found{.held_paths = paths_in_names(trace, invocation)};
  for (const Event& event : trace.events) {
    if (event.kind == TraceRecord::kArgument && is_shell(event.program))
      add_command(event.text, invocation, found);
    if (event.program == "__nvcc_device_query")
      found.refusal = "-arch=native depends on this machine";
  }
  const auto is_odir = [](const Event& event) {
    const std::string flag = event.text.substr(0, event.text.find('='));
    return event.kind == TraceRecord::kArgument &&
           (flag == "-odir" || flag == "--output-directory");
  };
  if (!trace.has_output() && std::ranges::any_of(trace.events, is_odir))
    found.refusal = "Kiln does not follow -odir to where the output is written";
  // The steps come with the values of variables, which must not be stored.
  if (contains(trace.printed.errors, "#$ _HERE_=")) found.refusal = "-v asks to see its steps";
  return found;
}

}  // namespace kiln::nvcc
