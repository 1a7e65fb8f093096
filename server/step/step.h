// One planned unit of work, such as a compile or a link. The pipeline knows a tool's work only
// through this interface. Not thread-safe.
#pragma once

#include <optional>

#include "server/step/description.h"
#include "server/step/inputs.h"
#include "server/step/key.h"
#include "server/step/outcome.h"
#include "server/step/tool.h"
#include "server/support/waiters.h"

namespace kiln {

class Step {
 public:
  explicit Step(Tool& tool) : tool_(tool) {}
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  Tool& tool() const { return tool_; }
  // Returns the name by which messages refer to the step.
  virtual std::string name() const = 0;

  // Returns the cache key. The key and a manifest that `inputs` matches together cover everything
  // that the outcome depends on.
  virtual const std::string& key() const = 0;
  virtual KeyFields key_fields() const = 0;
  virtual Inputs& inputs() { return no_inputs_; }

  // Returns false for a step that runs in the caller's process, and so takes no scheduler slot.
  virtual bool needs_slot() const { return true; }
  // Runs the step, with its slot held. An error in the input is returned as a failed outcome. A
  // failure that depends on the moment or on the caller is thrown as a Refusal or a ServiceError,
  // and is never stored.
  virtual Outcome run(const Waiters& waiters) = 0;

  // A trial is a step that no request asked for. Statistics count trials separately.
  bool is_trial() const { return is_trial_; }
  void mark_as_trial() { is_trial_ = true; }
  // Returns whether statistics count this run as a compile.
  virtual bool counts(const Outcome& /*outcome*/) const { return true; }

  // Returns the name and inputs of the run that gave `outcome`, which are used to explain later
  // misses. If this returns nothing, the step is left out of the history.
  virtual std::optional<Description> describe(const Outcome& /*outcome*/) const { return {}; }

  // Adds the outcome's diagnostics to `result` in this caller's terms, and also the error if the
  // outcome is a failure.
  virtual void present(const Outcome& outcome, v1::TargetResult& result) const = 0;

  // These two add details beyond the key to the answer of `kiln explain`. `newest` is the manifest
  // of an entry that has the step's key but did not match the caller's files.
  virtual void explain_hit(const Outcome& /*outcome*/, v1::Explanation& /*out*/) {}
  virtual void explain_miss(const Manifest& /*newest*/, v1::Explanation& /*out*/) {}

 private:
  Tool& tool_;
  Inputs no_inputs_;
  bool is_trial_ = false;
};

}  // namespace kiln
