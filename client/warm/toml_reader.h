// Reads the TOML values of a manifest, and reports each mistake with its line.
#pragma once

#include <toml++/toml.h>

#include <map>

#include "common/base/files.h"

namespace kiln::cli {

// The text that replaces each {NAME} in a string, by name.
using Substitutions = std::map<std::string, std::string>;

// Each method that meets a mistake throws a UsageError that starts with the file and line.
class TomlReader {
 public:
  explicit TomlReader(const fs::path& path);

  const toml::table& root() const { return root_; }
  // Returns the node's file and line, as in "warm.toml:12".
  std::string place_of(const toml::node& node) const;
  [[noreturn]] void fail(const toml::node& where, const std::string& problem) const;

  // Fails if the table has a key that is not among the space-separated words of `known`.
  void check_keys(const toml::table& table, std::string_view known) const;
  // Returns the elements of the key's array. A single value counts as a list of one element, and a
  // missing key as an empty list.
  static std::vector<const toml::node*> list(const toml::table& table, std::string_view key);
  // Returns the node as a table. `what` names the node in the error if it is not a table.
  const toml::table& table(const toml::node& node, std::string_view what) const;
  // Returns the key's boolean, or false if the key is missing.
  bool flag(const toml::table& table, std::string_view key) const;
  // Returns a string, a number or a boolean as text. With `values`, each {NAME} is replaced.
  std::string text(const toml::node& node, const Substitutions* values = nullptr) const;

 private:
  fs::path path_;
  toml::table root_;
};

}  // namespace kiln::cli
