#include "client/tools/nvrtc/retarget.h"

#include "client/sdk/cpp/native.h"
#include "common/launch/devices.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

// Returns the target that the recorded program would ask for on `gpu`. A virtual target stays
// virtual, and the recorded suffix is kept if the new architecture has that suffix.
Target as_recorded(const std::string& gpu, const Target& recorded) {
  const std::optional<Target> named = parse_target(gpu);
  Target target = named ? *named : Target{.sm = sm_of(resolve_device(gpu))};
  target.is_virtual = target.is_virtual || recorded.is_virtual;
  if (target.suffix != 0) return target;
  target.suffix = recorded.suffix;
  if (!target.suffix_exists()) target.suffix = 0;
  return target;
}

}  // namespace

v1::CompileRequest retarget_compile(v1::CompileRequest request, const std::string& gpu) {
  auto& arguments = *request.mutable_program()->mutable_options();
  std::vector<Option> options = parse_options({arguments.begin(), arguments.end()});
  arguments.Clear();
  for (Option& option : options) {
    const std::optional<Target> recorded = parse_target(option.value);
    if (option.is(OptionRole::kArchitecture) && recorded) {
      std::string& last = option.arguments.back();
      last.replace(last.size() - option.value.size(), option.value.size(),
                   as_recorded(gpu, *recorded).option_value());
    }
    arguments.Add(option.arguments.begin(), option.arguments.end());
  }
  return request;
}

}  // namespace kiln::cli
