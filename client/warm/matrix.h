// Expands a [[kernel]] into variants: the cross product of its values, less its exclusions.
#pragma once

#include "client/warm/toml_reader.h"

namespace kiln::cli {

// The value of one define or template argument.
struct Setting {
  std::string name;
  std::string value;
  bool is_macro;
  // False if every point has this value, so that a variant's name can leave it out.
  bool varies;
  const toml::node* node;
};

// The settings of one variant.
using Point = std::vector<Setting>;

// Returns at least one point, in the order written: the last axis varies fastest. Throws a
// UsageError for a mistake, or if there are too many points.
std::vector<Point> points_of(const TomlReader& toml, const toml::table& kernel);

}  // namespace kiln::cli
