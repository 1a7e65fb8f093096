// Runs trials: compiles that no request asked for, which check a warning or a fix before it is
// given. Trials go through the cache, and all the trials for one result share a time limit. Not
// thread-safe.
#pragma once

#include "server/core/request_run.h"
#include "server/tools/nvrtc/plan.h"

namespace kiln {

class Trials : private Waiters {
 public:
  // If `reach` is set, trials are only looked up in the cache, as far as that tier, and nothing is
  // compiled. `scope` and `toolchain` must outlive this object.
  Trials(CallScope& scope, Toolchain& toolchain, std::optional<Reach> reach)
      : scope_(scope), toolchain_(toolchain), reach_(reach) {}

  // Returns a result with the compile's error, or with its artifact but no binary. Returns nothing
  // if the trial could not be run, for example because the time has run out.
  std::optional<v1::TargetResult> run(const v1::Program& program, const Target& target);

  bool compiles(const v1::Program& program, const Target& target) {
    const std::optional<v1::TargetResult> result = run(program, target);
    return result && result->has_artifact();
  }

  const ToolchainInfo& toolchain() const { return toolchain_.info; }
  // Returns whether a trial was skipped only because it was not in the cache within `reach`.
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
