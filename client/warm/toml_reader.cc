#include "client/warm/toml_reader.h"

#include "client/console/command.h"
#include "common/base/text.h"
#include "common/nvrtc/source_text.h"

namespace kiln::cli {

TomlReader::TomlReader(const fs::path& path) : path_(path) {
  try {
    root_ = toml::parse(read_text_file(path));
  } catch (const toml::parse_error& problem) {
    throw UsageError(fmt::format("{}:{}: {}", path.string(), problem.source().begin.line,
                                 problem.description()));
  }
}

std::string TomlReader::place_of(const toml::node& node) const {
  return fmt::format("{}:{}", path_.string(), std::max(1U, node.source().begin.line));
}

void TomlReader::fail(const toml::node& where, const std::string& problem) const {
  throw UsageError(fmt::format("{}: {}", place_of(where), problem));
}

void TomlReader::check_keys(const toml::table& table, std::string_view known) const {
  const std::vector<std::string_view> keys = split(known, ' ');
  for (const auto& [key, value] : table) {
    if (!has(keys, key.str()))
      fail(value, fmt::format("'{}' is not a key here; the valid keys are {}", key.str(),
                              join(keys, ", ")));
  }
}

std::vector<const toml::node*> TomlReader::list(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return {};
  if (!node->is_array()) return {node};
  std::vector<const toml::node*> nodes;
  for (const toml::node& element : *node->as_array()) nodes.push_back(&element);
  return nodes;
}

const toml::table& TomlReader::table(const toml::node& node, std::string_view what) const {
  if (!node.is_table()) fail(node, fmt::format("'{}' must be a table", what));
  return *node.as_table();
}

bool TomlReader::flag(const toml::table& table, std::string_view key) const {
  const toml::node* node = table.get(key);
  if (node != nullptr && !node->is_boolean())
    fail(*node, fmt::format("'{}' must be true or false", key));
  return node != nullptr && node->as_boolean()->get();
}

std::string TomlReader::text(const toml::node& node, const Substitutions* values) const {
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (node.is_boolean()) return node.as_boolean()->get() ? "true" : "false";
  if (node.is_floating_point()) {
    const std::string number = fmt::format("{}", node.as_floating_point()->get());
    return number.find_first_of(".en") == std::string::npos ? number + ".0" : number;
  }
  if (!node.is_string()) fail(node, "expected a string or a number");
  std::string text = node.as_string()->get();
  for (size_t at = 0; values != nullptr && (at = text.find('{', at)) != std::string::npos;) {
    const std::string name(leading_identifier(std::string_view(text).substr(at + 1)));
    const bool is_placeholder =
        !name.empty() && !is_digit(name[0]) && text[at + 1 + name.size()] == '}';
    if (!is_placeholder) {
      ++at;
    } else if (const auto value = values->find(name); value != values->end()) {
      text.replace(at, name.size() + 2, value->second);
      at += value->second.size();
    } else {
      fail(node, fmt::format("{{{}}} is not in this kernel's defines or template_args", name));
    }
  }
  return text;
}

}  // namespace kiln::cli
