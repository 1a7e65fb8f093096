// Runs a CompileRequest. Each target needs one NVRTC step, or one nvJitLink step if the program is
// PTX.
#pragma once

#include "server/core/request_run.h"

namespace kiln {

class CompileRun : public RequestRun {
 public:
  CompileRun(CallScope& scope, const v1::CompileRequest& request,
             v1::Priority unspecified = v1::INTERACTIVE);

  // Returns the key of the target at `index`, and whether it would hit. Compiles nothing.
  v1::Explanation explain(size_t index);
  // Enables trials even for a bulk request, which otherwise gets none.
  void insist_on_trials() { insists_on_trials_ = true; }

 private:
  void make(size_t index, v1::TargetResult& result) override;
  void compare(Repeated<v1::TargetResult>& results) override;
  void judge(v1::TargetResult& result) override;
  // Returns the step for the target at `index`, and sets the result's target and device. Throws a
  // Refusal if the program cannot be planned for that target.
  std::unique_ptr<Step> plan(size_t index, v1::TargetResult& result, StandIns stand_ins) const;
  bool gets_trials() const { return interactive() || insists_on_trials_; }

  const v1::CompileRequest& request_;
  bool insists_on_trials_ = false;
};

}  // namespace kiln
