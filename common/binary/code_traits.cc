#include "common/binary/code_traits.h"

#include <unordered_set>

#include "common/base/text.h"

namespace kiln {
namespace {

// An assertion's text is its whole expression.
bool is_always_false(std::string_view text) {
  const std::string_view first = leading_identifier(text);
  const std::string_view rest = trim(text.substr(first.size()));
  return text.starts_with("!\"") ||
         ((first == "0" || first == "false") &&
          (rest.empty() || rest.starts_with("&&") || rest.starts_with("and ")));
}

// Picks the message from a kernel's strings. The other strings are mostly the names of the file and
// the function of an assertion.
std::string message_among(const std::vector<std::string>& strings) {
  constexpr size_t kLongest = 500;
  auto found = std::ranges::find_if(strings, is_always_false);
  if (found == strings.end()) {
    found = std::ranges::find_if(strings, [](std::string_view text) {
      return contains(text, " ") && !text.starts_with("void ");
    });
  }
  if (found == strings.end()) return "(no message)";
  // From `0 && "message"`, extract the message, which may be several adjacent literals.
  const std::string text = replace_all(*found, "\" \"", "");
  const std::string_view message =
      is_always_false(text) ? between(text, "\"", "\"").value_or(text) : text;
  return valid_utf8(trim(message).substr(0, kLongest));
}

}  // namespace

void CodeTraits::on_branch() {
  branches_ = true;
  prints_and_goes_on_ = prints_and_goes_on_ || has_just_printed_;
}

void CodeTraits::on_exit(bool conditional) {
  if (conditional) on_branch();
  exits_ = true;
  prints_and_goes_on_ = prints_and_goes_on_ || has_just_printed_;
}

void CodeTraits::on_trap(bool conditional) {
  if (conditional) on_branch();
  traps_ = true;
  traps_at_once_ = traps_at_once_ || (!branches_ && !exits_);
  has_just_printed_ = false;
}

void CodeTraits::on_print() { prints_ = has_just_printed_ = true; }

void CodeTraits::on_assertion() { asserts_ = true; }

void CodeTraits::on_unknown_call() {
  calls_unseen_code_ = true;
  on_branch();
}

bool CodeTraits::only_aborts(bool asserts_false) const {
  if (traps_at_once_ || (asserts_ && !branches_)) return true;
  if (may_have_effects() || (!traps_ && !asserts_)) return false;
  if (!exits_) return true;
  // An architecture guard often lets one thread abort and the others return. A kernel that
  // validates data looks the same, except that it reads input.
  return !has_inputs_ && (asserts_ ? asserts_false : !prints_and_goes_on_);
}

void CodeTraits::describe(v1::Kernel& kernel,
                          const std::function<std::vector<std::string>()>& strings) const {
  kernel.set_idle(!may_have_effects());
  kernel.set_only_calls_unseen_code(calls_unseen_code_ && !has_effects_);
  if ((!traps_ && !asserts_ && !prints_) || (is_settled() && !traps_at_once_)) return;
  const std::vector<std::string> used = strings();
  if (only_aborts(std::ranges::any_of(used, is_always_false))) {
    kernel.set_stub_message(message_among(used));
  } else if (kernel.idle()) {
    kernel.set_idle_message(message_among(used));
  }
}

bool may_be_guarded(const v1::Kernel& kernel) {
  // CUB adds EmptyKernel to every program that includes CUB.
  return kernel.idle() && kernel.stub_message().empty() && kernel.real_code_in().empty() &&
         !contains(kernel.name(), "11EmptyKernel");
}

bool compare_idle_kernels(v1::Artifact& artifact, const v1::Artifact& other,
                          const std::string& other_name) {
  std::unordered_set<std::string_view> working;
  for (const v1::Kernel& kernel : other.kernels()) {
    if (!kernel.idle() && kernel.stub_message().empty()) working.insert(kernel.name());
  }
  for (v1::Kernel& kernel : *artifact.mutable_kernels()) {
    if (!may_be_guarded(kernel) || !working.contains(kernel.name())) continue;
    kernel.set_real_code_in(other_name);
    kernel.set_stub_message(kernel.idle_message());
  }
  return std::ranges::any_of(artifact.kernels(), may_be_guarded);
}

}  // namespace kiln
