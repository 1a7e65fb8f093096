#include "client/traced/verify.h"

#include "common/base/check.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

constexpr const char* kDepfilePart = "depfile";
constexpr size_t kPlainParts = 4;

Parts parts_of(const Result& result, const Invocation& invocation) {
  Parts parts = {{kOutputPart, result.output.value_or("")},
                 {kDepfilePart, result.depfile.value_or("")},
                 {"stdout", result.printed.out},
                 {"stderr", result.printed.errors}};
  KILN_CHECK(parts.size() == kPlainParts);
  if (invocation.tool->normalise != nullptr) invocation.tool->normalise(parts, invocation);
  return parts;
}

}  // namespace

cli::Comparison compare_results(const Result& stored, const Result& fresh,
                                const std::function<Result()>& control,
                                const Invocation& invocation, const States& states) {
  // A compile that fails has no parts to compare.
  if (fresh.status != 0) {
    if (control().status == fresh.status) return {.differing = {"exit status"}};
    return {.why_not_compared = "two real compiles ended with different exit statuses"};
  }
  Parts ours = parts_of(fresh, invocation);
  Parts theirs = parts_of(stored, invocation);
  const bool holds_generated_path =
      std::ranges::find(states, kGeneratedState, &States::value_type::second) != states.end();
  cli::Comparison comparison;
  std::optional<Parts> again;
  Words unstable;
  for (const auto& [name, bytes] : ours) {
    if (theirs[name] == bytes) continue;
    if (holds_generated_path && name != kDepfilePart) {
      comparison.why_not_compared =
          "it holds the temporary folder in which its source was generated";
      continue;
    }
    if (!again) again = parts_of(control(), invocation);
    ((*again)[name] == bytes ? comparison.differing : unstable).push_back(name);
  }
  // Where the tool has split the output, those parts decide. Compression can vary apart from them.
  if (ours.size() > kPlainParts) std::erase(unstable, kOutputPart);
  if (!unstable.empty()) {
    comparison.why_not_compared = fmt::format(
        "two real compiles differ in their {}; the rest is equal", join(unstable, ", "));
  }
  return comparison;
}

}  // namespace kiln::traced
