#include "client/relay/tool.h"

#include <toml++/toml.h>

#include "common/base/text.h"

namespace kiln::cli {
namespace {

Tool read_tool(const fs::path& declaration) try {
  const toml::table table = toml::parse(read_file(declaration));
  Tool tool{.name = declaration.parent_path().filename(),
            .label = table["label"].value_or(""),
            .unit = table["unit"].value_or(""),
            .drop_in = table["drop_in"].value_or(false)};
  if (const toml::array* packages = table["python_packages"].as_array()) {
    for (const toml::node& package : *packages)
      tool.python_packages.emplace_back(package.value_or(""));
  }
  if (tool.label.empty() || tool.unit.empty())
    throw std::runtime_error("it needs a label and a unit");
  if (tool.python_packages.empty() && !tool.drop_in)
    throw std::runtime_error("it needs a list of python_packages, or drop_in = true");
  return tool;
} catch (const std::runtime_error& problem) {
  throw std::runtime_error(fmt::format("{}: {}", declaration.string(), problem.what()));
}

}  // namespace

std::vector<Tool> installed_tools() {
  std::vector<Tool> tools;
  for (const fs::path& folder : fs::directory_iterator(helper_file("hook/_kiln_hook/tools"))) {
    if (fs::exists(folder / "tool.toml")) tools.push_back(read_tool(folder / "tool.toml"));
  }
  std::ranges::sort(tools, {}, &Tool::name);
  return tools;
}

}  // namespace kiln::cli
