#include "server/tools/nvjitlink/lto_duplicates.h"

#include "common/base/text.h"
#include "server/tools/nvjitlink/input_check.h"

namespace kiln {
namespace {

InputCheck contents_of(const LinkCall::Input& input) {
  return check_input(static_cast<v1::LinkInput::Kind>(input.kind), input.data);
}

LinkPlan plan_with_inputs(const LinkPlan& plan, std::vector<std::string> options,
                          const std::function<bool(const InputCheck&)>& wanted) {
  options.push_back("-arch=" + plan.target);
  LinkPlan part{.call = {.options = std::move(options), .stop_at_failure = true},
                .target = plan.target};
  for (size_t i = 0; i < plan.call.inputs.size(); ++i) {
    if (!wanted(contents_of(plan.call.inputs[i]))) continue;
    part.call.inputs.push_back(plan.call.inputs[i]);
    part.caller_names.push_back(plan.caller_names[i]);
  }
  return part;
}

// A definition starts a line with ".func", and its parameters end where its body or a ';' starts.
std::string empty_definitions_of(std::string_view ptx) {
  constexpr std::string_view kStart = "\n.func";
  std::string definitions;
  for (size_t at = 0; (at = ptx.find(kStart, at)) != std::string_view::npos;) {
    const size_t end = ptx.find_first_of("{;", at);
    if (end == std::string_view::npos) break;
    const std::string_view head = ptx.substr(at + 1, end - at - 1);
    // The compiler adds helpers of its own to each side, such as __internal_accurate_pow.
    if (ptx[end] == '{' && !contains(head, " __"))
      definitions += fmt::format(".visible {}{{ trap; }}\n", head);
    at = end;
  }
  return definitions;
}

}  // namespace

std::optional<LinkPlan> plan_listing_lto_functions(const LinkPlan& plan) {
  if (!has(plan.call.options, "-lto")) return std::nullopt;
  const auto has_other_code = [](const LinkCall::Input& input) {
    return contents_of(input).has_other_code;
  };
  if (std::ranges::none_of(plan.call.inputs, has_other_code)) return std::nullopt;
  // With optimisation, a function that was inlined would be gone.
  return plan_with_inputs(plan, {"-lto", "-ptx", "-O0"},
                          [](const InputCheck& input) { return !input.has_other_code; });
}

std::optional<LinkPlan> plan_finding_duplicates(const LinkPlan& plan, std::string_view lto_ptx) {
  const std::string definitions = empty_definitions_of(lto_ptx);
  if (definitions.empty()) return std::nullopt;
  LinkPlan others =
      plan_with_inputs(plan, {}, [](const InputCheck& input) { return input.has_other_code; });
  others.add_input("the LTO IR", fmt::format(".version {}\n.target {}\n.address_size 64\n{}",
                                             between(lto_ptx, ".version ", "\n").value_or(""),
                                             plan.target, definitions));
  return others;
}

}  // namespace kiln
