// Expands a manifest's [[kernel]] into variants: the cross product of its defines and template
// arguments, minus the combinations that it excludes.
#pragma once

#include "client/warm/toml_reader.h"

namespace kiln::cli {

// The value of one define or template argument.
struct Setting {
  std::string name;
  std::string value;
  bool is_macro;
  // False if every variant of the kernel has this value, so that a variant's name can leave it out.
  bool varies;
  const toml::node* node;
};

// The settings of one variant.
using Point = std::vector<Setting>;

// Returns the settings of each variant, in the order written: the last setting varies fastest. The
// result is never empty. Throws a UsageError for a mistake in the manifest, or if there are too
// many variants.
std::vector<Point> points_of(const TomlReader& toml, const toml::table& kernel);

}  // namespace kiln::cli
