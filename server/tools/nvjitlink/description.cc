#include "server/tools/nvjitlink/description.h"

#include "common/base/path_text.h"
#include "common/config/cpu_kind.h"
#include "kiln/launch.h"
#include "server/tools/made_up_names.h"

namespace kiln {
namespace {

// Returns "" if the link gave no cubin with a kernel.
std::string first_linked_kernel(const Outcome& outcome) try {
  const v1::Artifact linked = read_cubin(outcome.output(kCubinOutput));
  if (linked.kernels().empty()) return "";
  const std::string& name = linked.kernels(0).display_name();
  return name.substr(0, name.find('<'));
} catch (const Refusal&) {
  return "";
}

// LinkPlan calls an input that has no name by its position.
bool tells_nothing(std::string_view input_name) {
  return is_made_up_name(input_name) || input_name.starts_with("input ");
}

}  // namespace

Description describe_link(const LinkPlan& plan, std::string_view build, const Outcome& outcome) {
  Description description{.name = tells_nothing(outcome.name) ? first_linked_kernel(outcome) : ""};
  if (description.name.empty()) description.name = outcome.name;
  // The prefix keeps users from mistaking the link for the compile of its first input.
  description.name = description.name.empty() ? "a link" : "the link of " + description.name;

  description.add(v1::KeyField::COMPILER, "nvJitLink", build);
  description.add(v1::KeyField::COMPILER, "the kind of CPU", cpu_kind());
  description.add(v1::KeyField::OPTION, "strict mode", plan.strict ? "on" : "off");
  description.add(v1::KeyField::DERIVED, "the last call", plan.call.complete ? "complete" : "add");
  for (const std::string& option : plan.call.options) {
    if (option.starts_with("-arch=")) {
      description.add(v1::KeyField::GPU, "the target", option);
    } else {
      // The level is the value of -O.
      const size_t end = option.starts_with("-O") ? 2 : option.find_first_of("= ");
      description.add(v1::KeyField::OPTION, option.substr(0, end), option);
    }
    description.add(v1::KeyField::DERIVED, "the order of the options", option);
  }
  size_t position = 0;
  for (const LinkCall::Input& input : plan.call.inputs) {
    const std::string name = input.name.value_or("");
    const std::string numbered = fmt::format("input {}", ++position);
    description.add(v1::KeyField::SOURCE,
                    tells_nothing(base_name(name)) ? numbered : base_name(name), input.data);
    description.add(v1::KeyField::DERIVED, "the names, kinds or order of the inputs",
                    fmt::format("{} {}", input.kind, name));
  }
  for (const v1::LinkRequest::SourceFile& file : plan.source_files) {
    description.add(v1::KeyField::DERIVED, "a source file's modification time",
                    fmt::format("{} {} {}", file.size(), file.modified(), file.path()));
  }
  return description;
}

}  // namespace kiln
