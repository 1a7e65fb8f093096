#include "client/traced/shell.h"

#include "client/traced/search.h"

namespace kiln::traced {
namespace {

constexpr std::string_view kWildcards = "*?[";

bool is_set_by_shell(std::string_view name) {
  constexpr std::array kNames = {"_",      "DIRSTACK", "EUID",   "GROUPS",  "HOSTNAME", "HOSTTYPE",
                                 "LINENO", "MACHTYPE", "OLDPWD", "OSTYPE",  "PPID",     "PWD",
                                 "RANDOM", "SECONDS",  "SHELL",  "SRANDOM", "UID"};
  return has(kNames, name) || name.starts_with("BASH") || name.starts_with("EPOCH");
}

bool is_set_for_tracer(std::string_view name) {
  return has(std::array{"TMPDIR", "LD_PRELOAD", "CCACHE_DISABLE", kClangOptionsVariable}, name) ||
         name.starts_with(kTraceVariable);
}

void add_name(const std::string& name, std::string_view place, Findings& found) {
  found.variables.insert(name);
  found.was_disturbed |= is_set_for_tracer(name);
  if (is_set_by_shell(name) || is_set_for_tracer(name))
    found.refusal = fmt::format("the shell expands ${} in {}", name, place);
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
  add_name(name, "its options", found);
  if (!is_quoted && invocation.variable(name).find_first_of(kWildcards) != std::string::npos)
    found.refusal = "the shell expands a wildcard in $" + name;
}

// nvcc starts each step with `sh -c`, and quotes its options too weakly to keep the shell from
// expanding them.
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

// The files that a script tests or reads, and the programs that it runs, are in the trace.
void add_script(const std::string& path, const Invocation& invocation, Findings& found) {
  const std::string text = read_file(invocation.absolute(path));
  for (const char* construct : {"eval", "${!", "((", "$$", "[[ -v"}) {
    if (holds(text, construct)) found.refusal = fmt::format("{} has '{}'", path, construct);
  }
  for (const size_t at : occurrences(text, "$")) {
    std::string_view rest = std::string_view(text).substr(at + 1);
    if (consume(rest, "{")) consume(rest, "#");
    const std::string name(leading_identifier(rest));
    if (!name.empty() && !is_digit(name[0]) && name != "BASH_SOURCE") add_name(name, path, found);
  }
  found.variables.insert("BASH_ENV");
  if (holds(text, "~")) found.variables.insert("HOME");
}

}  // namespace

void inspect_shells(const Trace& trace, const Invocation& invocation, Findings& found) {
  for (const Event& event : trace.events) {
    if (!is_shell(event.program)) continue;
    if (event.kind == TraceRecord::kArgument) add_command(event.text, invocation, found);
    if (event.is_script()) add_script(event.text, invocation, found);
  }
}

}  // namespace kiln::traced
