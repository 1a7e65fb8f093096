// A CompileRequest: an NVRTC step for each target, or a link if the program is PTX.
#pragma once

#include "server/core/request_run.h"

namespace kiln {

class CompileRun : public RequestRun {
 public:
  CompileRun(CallScope& scope, const v1::CompileRequest& request,
             v1::Priority unspecified = v1::INTERACTIVE);

  v1::Explanation explain(size_t index);

 private:
  void make(size_t index, v1::TargetResult& result) override;
  // Sets the result's target and device. Throws a Refusal.
  std::unique_ptr<Step> plan(size_t index, v1::TargetResult& result) const;

  const v1::CompileRequest& request_;
};

}  // namespace kiln
