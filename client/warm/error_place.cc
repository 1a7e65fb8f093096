// Finds the line of a manifest that an error is about, from the error's code and names.
#include "client/warm/manifest.h"
#include "common/base/check.h"
#include "common/base/text.h"
#include "common/launch/target.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

// Returns the key of a [[kernel.launch]] that errors of this code are about, or "".
const char* launch_key_for(v1::ErrorCode code) {
  switch (code) {
    case v1::KERNEL_NOT_FOUND: return "kernel";
    case v1::SYMBOL_NOT_FOUND:
    case v1::SHARED_MEMORY_EXCEEDED: return "smem";
    case v1::INVALID_BLOCK:
    case v1::LAUNCH_BOUNDS_EXCEEDED:
    case v1::REGISTERS_EXCEEDED: return "block";
    case v1::INVALID_GRID:
    case v1::COOPERATIVE_GRID_TOO_LARGE: return "grid";
    case v1::INVALID_CLUSTER: return "cluster";
    default: return "";
  }
}

// An error names an option by its whole spelling, by NVRTC's name for it, or by its macro.
bool names_option(const v1::Error& error, const Option& option) {
  return has(error.names(), join(option.arguments, " ")) ||
         (option.spec != nullptr && has(error.names(), option.spec->name())) ||
         (option.is(OptionRole::kDefine) &&
          has(error.names(), option.value.substr(0, option.value.find('='))));
}

// Returns the variant's [[kernel]] if it has the key, and otherwise the top of the manifest.
const toml::table& table_with(const ManifestOrigin& origin, std::string_view key) {
  return origin.kernel->contains(key) ? *origin.kernel : origin.toml->root();
}

// These two return null if the error is about no single part of the variant.
const toml::node* node_of_refusal(const ManifestOrigin& origin, const v1::Verdict& verdict) {
  const v1::Error& error = verdict.error();
  if (error.code() == v1::BUDGET_EXCEEDED)
    return table_with(origin, error.names(0)).get(error.names(0));
  const std::vector<const toml::node*> launches = TomlReader::list(*origin.kernel, "launch");
  if (verdict.launch_index() >= launches.size()) return nullptr;
  const toml::table& launch = *launches[verdict.launch_index()]->as_table();
  const toml::node* value = launch.get(launch_key_for(error.code()));
  return value != nullptr ? value : &launch;
}

const toml::node* node_of_failure(const WarmItem& item, const v1::TargetResult& result,
                                  int target) {
  const ManifestOrigin& origin = item.origin;
  const v1::ErrorCode code = result.error().code();
  if (code == v1::UNKNOWN_TOOLCHAIN) return origin.toml->root().get("toolchain");
  if (code == v1::UNKNOWN_TARGET && target < item.request.targets_size()) {
    for (const toml::node* node : TomlReader::list(table_with(origin, "targets"), "targets")) {
      if (has(split_targets(origin.toml->text(*node)), item.request.targets(target))) return node;
    }
  }
  const auto cause =
      std::ranges::find(result.diagnostics(), v1::Diagnostic::ERROR, &v1::Diagnostic::severity);
  if (code == v1::KERNEL_NOT_FOUND && cause != result.diagnostics().end()) {
    // The diagnostic quotes the line that failed, which ends with the name expression.
    for (const toml::node* node : TomlReader::list(*origin.kernel, "name_expressions")) {
      if (contains(cause->context(), " " + origin.toml->text(*node, &item.values) + "\n"))
        return node;
    }
  }
  const auto& arguments = item.request.program().options();
  KILN_CHECK(std::ssize(origin.options) == arguments.size());
  const toml::node* last_named = nullptr;
  size_t position = 0;
  for (const Option& option : parse_options({arguments.begin(), arguments.end()})) {
    if (names_option(result.error(), option)) last_named = origin.options[position];
    position += option.arguments.size();
  }
  return last_named;
}

}  // namespace

std::string place_of_error(const WarmItem& item, const v1::TargetResult& result, int target) {
  if (!item.origin.toml) return item.place;
  const auto refused = std::ranges::find_if(result.verdicts(), &v1::Verdict::has_error);
  KILN_CHECK(result.has_error() || refused != result.verdicts().end());
  const toml::node* node = result.has_error() ? node_of_failure(item, result, target)
                                              : node_of_refusal(item.origin, *refused);
  return node != nullptr ? item.origin.toml->place_of(*node) : item.place;
}

}  // namespace kiln::cli
