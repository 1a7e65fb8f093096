// Summarises what a kernel's SASS or PTX can do, in enough detail to tell a stub from a kernel that
// works.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// The maximum number of calls that a code reader follows in one kernel. It bounds the time spent on
// recursive or damaged code.
constexpr int kMostCallsFollowed = 64;

// Collects the traits of one kernel. A SASS or PTX reader calls the `on_` functions in the order of
// the instructions.
class CodeTraits {
 public:
  // Records a side effect, such as a store or an atomic operation.
  void on_effect() { has_effects_ = true; }
  // Records a read of a parameter or of memory.
  void on_input() { has_inputs_ = true; }
  void on_branch();
  void on_exit(bool conditional);
  void on_trap(bool conditional);
  void on_print();
  void on_assertion();
  // Records a call of a function whose code is not read, and which may therefore do anything.
  void on_unknown_call();

  // Returns true once further instructions cannot change the result, so the reader may stop.
  bool is_settled() const { return has_effects_ && branches_; }

  // Sets the kernel's `idle`, `idle_message`, `stub_message` and `only_calls_unseen_code`.
  // `strings` returns the string literals that the code refers to, and is called only if they are
  // needed.
  void describe(v1::Kernel& kernel, const std::function<std::vector<std::string>()>& strings) const;

 private:
  bool may_have_effects() const { return has_effects_ || calls_unseen_code_; }
  bool only_aborts(bool asserts_false) const;

  bool has_effects_ = false;
  bool calls_unseen_code_ = false;
  bool has_inputs_ = false;
  bool branches_ = false;
  bool exits_ = false;
  bool traps_ = false;
  bool prints_ = false;
  bool asserts_ = false;
  bool traps_at_once_ = false;
  bool has_just_printed_ = false;
  bool prints_and_goes_on_ = false;
};

// Returns whether an `#if` on the architecture may have removed the kernel's body. Only a
// comparison with the same kernel for another target can confirm that.
bool may_be_guarded(const v1::Kernel& kernel);

// For each kernel of `artifact` that may_be_guarded() and that has real code in `other`, sets
// `real_code_in` to `other_name`. If that kernel has an `idle_message`, it is also marked as a
// stub. Returns whether may_be_guarded() still holds for any kernel.
bool compare_idle_kernels(v1::Artifact& artifact, const v1::Artifact& other,
                          const std::string& other_name);

}  // namespace kiln
