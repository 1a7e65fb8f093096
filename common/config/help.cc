#include "common/config/help.h"

#include <CLI/CLI.hpp>

#include "common/base/text.h"

namespace kiln {
namespace {

constexpr size_t kPageWidth = 100;
constexpr size_t kTextColumn = 32;

// Continues `line` with the words of `text`, and indents any further lines by `indent`.
std::string wrapped(std::string line, std::string_view text, size_t indent) {
  std::string lines;
  for (const std::string_view word : split(text, ' ')) {
    if (line.size() > indent && line.size() + 1 + word.size() > kPageWidth)
      lines += std::exchange(line, std::string(indent, ' ')) + '\n';
    line.append(line.size() > indent ? " " : "").append(word);
  }
  return lines + line + '\n';
}

std::string row(const std::string& name, std::string_view text) {
  std::string line = "  " + name;
  const std::string own_line = line.size() + 2 > kTextColumn ? std::exchange(line, "") + '\n' : "";
  line.resize(kTextColumn, ' ');
  return own_line + wrapped(line, text, kTextColumn);
}

std::string spelling_of(const CLI::Option& option) {
  const bool repeats = option.get_expected_max() > 1;
  if (option.get_positional()) return upper(option.get_name()) + (repeats ? "..." : "");
  std::string names;
  for (const std::string& name : option.get_snames()) names += "-" + name + ", ";
  names += "--" + option.get_lnames().at(0);
  if (option.get_items_expected_max() == 0) return names;
  // CLI11 appends a description of each validator after a colon.
  const std::string placeholder = option.get_type_name();
  return names + " " + placeholder.substr(0, placeholder.find(':'));
}

std::string row_of(const CLI::Option& option) {
  const std::string& variable = option.get_envname();
  return row(spelling_of(option),
             option.get_description() + (variable.empty() ? "" : " [" + variable + "]"));
}

std::string section(const std::string& heading, const std::string& rows) {
  return rows.empty() ? "" : "\n" + heading + ":\n" + rows;
}

std::string help_page(const CLI::App* app, const std::string& name, CLI::AppFormatMode) {
  std::string usage = "Usage: " + name + " [OPTIONS]";
  std::string commands;
  for (const CLI::App* command : app->get_subcommands({})) {
    if (!command->get_group().empty())
      commands += row(command->get_name(), command->get_description());
  }
  if (!commands.empty()) usage += " COMMAND";

  std::string arguments;
  std::map<std::string, std::string> flags_by_group;
  for (const CLI::Option* option : app->get_options()) {
    if (option->get_positional()) {
      const std::string spelling = spelling_of(*option);
      usage += option->get_required() ? " " + spelling : " [" + spelling + "]";
      arguments += row_of(*option);
    } else if (option != app->get_help_ptr()) {
      flags_by_group[option->get_group()] += row_of(*option);
    }
  }

  std::string examples;
  const std::string footer = app->get_footer();
  for (const std::string_view line : split(footer, '\n')) examples += fmt::format("  {}\n", line);

  std::string page = wrapped("", app->get_description(), 0) + "\n" + usage + "\n" +
                     section("Example", examples) + section("Commands", commands) +
                     section("Arguments", arguments);
  for (const std::string& group : app->get_groups()) {
    // CLI11 hides a flag by giving it a group with no name.
    if (!group.empty()) page += section(group, flags_by_group[group]);
  }
  return page;
}

}  // namespace

void use_plain_help(CLI::App& app) {
  app.formatter_fn(help_page);
  // Releases of CLI11 spell the default group's name differently.
  app.option_defaults()->group("Options");
  app.get_help_ptr()->group("Options");
}

}  // namespace kiln
