// What a kernel's code can do, in SASS or in PTX: enough to tell a stub from a kernel that works.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// A reader follows no more calls than this in a kernel, which bounds the time that recursive or
// damaged code takes.
constexpr int kMostCallsFollowed = 64;

// A reader calls the `on_` functions in the order of the code.
class CodeTraits {
 public:
  // A store, an atomic or the like.
  void on_effect() { has_effects_ = true; }
  // A read of a parameter or of memory.
  void on_input() { has_inputs_ = true; }
  void on_branch();
  void on_exit(bool conditional);
  void on_trap(bool conditional);
  void on_print();
  void on_assertion();
  // A call of a function that is not looked into, which may do anything.
  void on_unknown_call();

  // Whether the rest of the code can change nothing.
  bool is_settled() const { return has_effects_ && branches_; }

  // Sets `idle`, `idle_message`, `stub_message` and `only_calls_unseen_code`. `strings` gives the
  // strings that the code refers to.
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

// Whether an architecture guard may have emptied it, which only another target can show.
bool may_be_guarded(const v1::Kernel& kernel);

// Notes each such kernel of `artifact` that has real code in `other`, which goes by `other_name`.
// One that has a message is then a stub. Returns whether any is left in doubt.
bool compare_idle_kernels(v1::Artifact& artifact, const v1::Artifact& other,
                          const std::string& other_name);

}  // namespace kiln
