// One program for one target: compiled in a worker, with a precompiled header where one helps.
#pragma once

#include "server/step/step.h"
#include "server/tools/nvrtc/own_paths.h"
#include "server/tools/nvrtc/prefetch.h"
#include "server/tools/nvrtc/tool.h"

namespace kiln {

class NvrtcStep : public Step {
 public:
  // All that it refers to must outlive this.
  NvrtcStep(NvrtcTool& tool, Toolchain& toolchain, Plan plan, KnownFiles& caller_files);

  std::string name() const override { return plan_.caller_name; }
  const std::string& key() const override { return plan_.key; }
  KeyFields key_fields() const override { return kiln::key_fields(plan_); }
  FileView& inputs() override { return files_; }
  Outcome run(const Waiters& waiters) override;
  std::optional<Description> describe(const Outcome& outcome) const override;
  void present(const Outcome& outcome, v1::TargetResult& result) const override;
  void explain_hit(const Outcome& outcome, v1::Explanation& out) override;
  void explain_miss(const Manifest& newest, v1::Explanation& out) override;

 private:
  struct Compiled;

  // Each is given the step's own plan and files, or those with the caller's paths.
  Compiled compile(const Plan& plan, FileView& files, const Waiters& waiters);
  // With a PCH, `used_pch` is set only if the output is sure to be what it would be without.
  Compiled compile_once(const Plan& plan, FileView& files, const Waiters& waiters,
                        const PchCache::Attempt& attempt, bool with_pch);
  Compiled compile_with_own_paths(const Waiters& waiters);
  void report(const Compiled& compiled) const;
  Outcome outcome_of(Compiled compiled) const;
  // What the plan itself shows, or else what its last compile here did.
  Reasons reasons() const;
  void explain_plan(const Plan& plan, v1::Explanation& out) const;

  NvrtcTool& nvrtc_;
  Toolchain& toolchain_;
  KnownFiles& caller_files_;
  const Plan plan_;
  PlanFiles files_;
  // Made when the caller first has to show a header, which most hits do not need.
  std::optional<HeaderPrefetch> proof_reader_;
};

}  // namespace kiln
