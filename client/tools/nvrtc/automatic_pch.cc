#include "client/tools/nvrtc/automatic_pch.h"

#include <set>

#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

// Returns whether this NVRTC supports PCH, as it does from CUDA 12.8. The builtins library's name
// ends with the minor release.
bool has_pch(const NvrtcInstallation& nvrtc) {
  return nvrtc.major > 12 ||
         parse_unsigned(nvrtc.builtins.extension().native().substr(1)).value_or(0) >= 8;
}

bool is_well_formed(const Option& option, const std::string& working_directory) {
  const std::string& spelt = option.arguments[0];
  const size_t name_end = spelt.find_first_of("= \t");
  if (option.spec->value == OptionSpec::kNone) return name_end == std::string::npos;
  if (option.value.empty() || name_end == std::string::npos ||
      spelt.substr(name_end) != "=" + option.value) {
    return false;
  }
  if (option.spec->name() != "--pch-dir") return option.value == "true" || option.value == "false";
  return ::access(absolute_in(working_directory, option.value + "/").c_str(), W_OK) == 0;
}

}  // namespace

void drop_automatic_pch(NvrtcCall& call, const NvrtcInstallation& nvrtc) {
  if (!has_pch(nvrtc)) return;
  std::vector<std::string> kept;
  std::set<const OptionSpec*> seen;
  for (const Option& option : parse_options(call.options)) {
    if (!option.is(OptionRole::kAutomaticPch)) {
      kept.insert(kept.end(), option.arguments.begin(), option.arguments.end());
    } else if (!seen.insert(option.spec).second ||
               !is_well_formed(option, call.working_directory)) {
      return;
    }
  }
  call.options = std::move(kept);
}

}  // namespace kiln::cli
