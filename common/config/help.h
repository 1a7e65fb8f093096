// The --help page of kiln and kilnd. CLI11's own layout differs between its releases, and shows a
// flag's constraints where a reader looks for its meaning.
#pragma once

#include <CLI/App.hpp>

namespace kiln {

// Gives `app`, and the commands that are added to it afterwards, Kiln's help page. A command's
// footer holds its examples, and a flag's type name is the placeholder for its value.
void use_plain_help(CLI::App& app);

}  // namespace kiln
