// Compiles that no request asked for, by which a warning or a fix is checked before it is given.
// They go through the cache, and those of one result share a time limit. For one thread.
#pragma once

#include "server/core/request_run.h"
#include "server/tools/nvrtc/plan.h"

namespace kiln {

class Trials : private Waiters {
 public:
  // With a `reach`, nothing is compiled. `scope` and `toolchain` must outlive this.
  Trials(CallScope& scope, Toolchain& toolchain, std::optional<Reach> reach)
      : scope_(scope), toolchain_(toolchain), reach_(reach) {}

  // The artifact, without its binary, or the error. Nothing if the answer is not known.
  std::optional<v1::TargetResult> run(const v1::Program& program, const Target& target);

  bool compiles(const v1::Program& program, const Target& target) {
    const std::optional<v1::TargetResult> result = run(program, target);
    return result && result->has_artifact();
  }

  const ToolchainInfo& toolchain() const { return toolchain_.info; }
  // Whether one was left out only since it was beyond the reach.
  bool missed() const { return missed_; }
  // Whether a trial was left out or stopped, since the time ran out or the daemon was too busy.
  bool cut_short() const { return cut_short_; }

 private:
  bool interactive() const override { return true; }
  bool abandoned() const override;
  bool stalled() const override { return scope_.files.stalled(); }

  CallScope& scope_;
  Toolchain& toolchain_;
  const std::optional<Reach> reach_;
  const Clock::time_point start_ = Clock::now();
  bool missed_ = false;
  bool cut_short_ = false;
};

}  // namespace kiln
