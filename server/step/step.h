// One unit of work, planned: all that the pipeline knows of any tool. For one thread at a time.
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
  // What messages call it.
  virtual std::string name() const = 0;

  // With a manifest that `inputs` matches, it stands for everything that the outcome depends on.
  virtual const std::string& key() const = 0;
  virtual KeyFields key_fields() const = 0;
  virtual Inputs& inputs() { return no_inputs_; }

  // False for one that runs in the caller's process.
  virtual bool needs_slot() const { return true; }
  // Called with its slot held. A fault in the input is an outcome. What depends on the moment or on
  // the caller is thrown, as a Refusal or a ServiceError, and is never stored.
  virtual Outcome run(const Waiters& waiters) = 0;

  // A trial is one that no request asked for. Statistics count it apart.
  bool is_trial() const { return is_trial_; }
  void mark_as_trial() { is_trial_ = true; }
  // Whether statistics take it for a compile.
  virtual bool counts(const Outcome& /*outcome*/) const { return true; }

  // The name and inputs of the run that gave `outcome`, by which later misses are explained. A step
  // that gives nothing here is left out of the history.
  virtual std::optional<Description> describe(const Outcome& /*outcome*/) const { return {}; }

  // Adds the diagnostics in this caller's terms, and the error if the outcome is a failure.
  virtual void present(const Outcome& outcome, v1::TargetResult& result) const = 0;

  // For `kiln explain`, where there is more to say than the key. `newest` is the manifest of an
  // entry that has the key and did not match.
  virtual void explain_hit(const Outcome& /*outcome*/, v1::Explanation& /*out*/) {}
  virtual void explain_miss(const Manifest& /*newest*/, v1::Explanation& /*out*/) {}

 private:
  Tool& tool_;
  Inputs no_inputs_;
  bool is_trial_ = false;
};

}  // namespace kiln
