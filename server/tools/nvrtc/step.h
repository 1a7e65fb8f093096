// The step that compiles one program for one target with NVRTC. It runs in a worker, and uses a
// precompiled header (PCH) where that helps.
#pragma once

#include "server/step/step.h"
#include "server/tools/nvrtc/own_paths.h"
#include "server/tools/nvrtc/prefetch.h"
#include "server/tools/nvrtc/tool.h"

namespace kiln {

class NvrtcStep : public Step {
 public:
  // Everything that the arguments refer to must outlive this object.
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

  // Compiles with a PCH if there is one, and without it if that gives no valid result. `plan` and
  // `files` are the step's own, or their variants with the caller's own paths.
  Compiled compile(const Plan& plan, FileView& files, const Waiters& waiters);
  // Runs one compile. With a PCH, `used_pch` is set only if the output is certain to equal the
  // output without the PCH.
  Compiled compile_once(const Plan& plan, FileView& files, const Waiters& waiters,
                        const PchCache::Attempt& attempt, bool with_pch);
  Compiled compile_with_own_paths(const Waiters& waiters);
  void report(const Compiled& compiled) const;
  Outcome outcome_of(Compiled compiled) const;
  // Returns the reasons that this daemon recorded at the last compile of this key, or, if it has
  // none, the reasons that follow from the plan alone.
  Reasons reasons() const;
  void explain_plan(const Plan& plan, v1::Explanation& out) const;

  NvrtcTool& nvrtc_;
  Toolchain& toolchain_;
  KnownFiles& caller_files_;
  const Plan plan_;
  PlanFiles files_;
  // Created when the caller first has to prove that it has a header, which most hits do not need.
  std::optional<HeaderPrefetch> proof_reader_;
};

}  // namespace kiln
