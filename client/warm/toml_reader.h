// Reads TOML values as a manifest wants them, and reports each mistake with its line.
#pragma once

#include <toml++/toml.h>

#include <map>

#include "common/base/files.h"

namespace kiln::cli {

// The values of one point of a matrix, by name.
using Substitutions = std::map<std::string, std::string>;

class TomlReader {
 public:
  // All throw a UsageError.
  explicit TomlReader(const fs::path& path);

  const toml::table& root() const { return root_; }
  // As "warm.toml:12".
  std::string place_of(const toml::node& node) const;
  [[noreturn]] void fail(const toml::node& where, const std::string& problem) const;

  // Fails for a key that is not among the words of `known`.
  void check_keys(const toml::table& table, std::string_view known) const;
  // One value stands for a list of one. Empty if the key is missing.
  static std::vector<const toml::node*> list(const toml::table& table, std::string_view key);
  const toml::table& table(const toml::node& node, std::string_view what) const;
  bool flag(const toml::table& table, std::string_view key) const;
  // A string, a number or a boolean as text. With `values`, each {NAME} is replaced.
  std::string text(const toml::node& node, const Substitutions* values = nullptr) const;

 private:
  fs::path path_;
  toml::table root_;
};

}  // namespace kiln::cli
