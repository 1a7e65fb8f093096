// Finds the line of a manifest that an error is about, from the error's code and names.
#include "client/warm/manifest.h"
#include "common/base/check.h"
#include "common/base/text.h"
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

// Returns 0 if the error is about no single part of the variant.
uint32_t line_of_error(const WarmItem& item, const v1::TargetResult& result, size_t target) {
  ManifestLines lines = item.lines;
  if (!result.has_error()) {
    const auto verdict = std::ranges::find_if(result.verdicts(), &v1::Verdict::has_error);
    KILN_CHECK(verdict != result.verdicts().end());
    if (verdict->error().code() == v1::BUDGET_EXCEEDED)
      return lines.keys[verdict->error().names(0)];
    if (verdict->launch_index() >= lines.launches.size()) return 0;
    ManifestLines::ByKey& launch = lines.launches[verdict->launch_index()];
    const char* key = launch_key_for(verdict->error().code());
    return launch[launch.contains(key) ? key : ""];
  }
  const v1::Error& error = result.error();
  if (error.code() == v1::UNKNOWN_TARGET)
    return target < lines.targets.size() ? lines.targets[target] : 0;
  if (error.code() == v1::UNKNOWN_TOOLCHAIN) return lines.keys["toolchain"];
  const v1::Program& program = item.request.program();
  const auto cause =
      std::ranges::find(result.diagnostics(), v1::Diagnostic::ERROR, &v1::Diagnostic::severity);
  if (error.code() == v1::KERNEL_NOT_FOUND && cause != result.diagnostics().end()) {
    // The diagnostic's context is the source line that failed, which ends with the expression.
    for (size_t i = 0; i < lines.name_expressions.size(); ++i) {
      const std::string& expression = program.name_expressions(static_cast<int>(i));
      if (contains(cause->context(), " " + expression + "\n")) return lines.name_expressions[i];
    }
  }
  uint32_t line = 0;
  size_t position = 0;
  for (const Option& option : parse_options({program.options().begin(), program.options().end()})) {
    if (position < lines.options.size() && names_option(error, option))
      line = lines.options[position];
    position += option.arguments.size();
  }
  return line;
}

}  // namespace

std::string place_of_error(const WarmItem& item, const v1::TargetResult& result, size_t target) {
  const uint32_t line = line_of_error(item, result, target);
  if (line == 0) return item.place;
  return fmt::format("{}:{}", item.place.substr(0, item.place.rfind(':')), line);
}

}  // namespace kiln::cli
