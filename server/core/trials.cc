#include "server/core/trials.h"

#include "server/core/results.h"
#include "server/core/stand_in_choice.h"
#include "server/tools/nvrtc/step.h"

namespace kiln {

bool Trials::abandoned() const {
  return scope_.cancelled || seconds_since(start_) >= scope_.limits.trial_seconds;
}

std::optional<v1::TargetResult> Trials::run(const v1::Program& program, const Target& target) try {
  if (!toolchain_.info.supports(target)) return std::nullopt;
  if (abandoned()) {
    // A trial time of zero turns trials off, which deserves no warning.
    cut_short_ = scope_.limits.trial_seconds > 0;
    return std::nullopt;
  }
  v1::TargetResult result;
  choose_stand_ins(result, [&](StandIns stand_ins, v1::TargetResult& tried) {
    NvrtcStep step(
        scope_.tools.nvrtc, toolchain_,
        make_plan(program, target, v1::CUBIN, false, toolchain_.info, scope_.limits, stand_ins),
        scope_.files);
    step.mark_as_trial();
    if (reach_ == Reach::kMemory) step.inputs().keep_off_disk();
    const Found found = reach_ ? scope_.cache.find(step.key(), step.inputs(), *reach_)
                               : scope_.pipeline.get(step, *this, scope_.turns);
    if (!found) throw Refusal(v1::NOT_CACHED, "the trial is not in the cache");
    step.present(found.entry->outcome, tried);
    if (!tried.has_error()) *tried.mutable_artifact() = artifact_of(*found.entry, true);
  });
  return result;
} catch (const Refusal& refusal) {
  const v1::ErrorCode code = refusal.error().code();
  missed_ = missed_ || code == v1::NOT_CACHED;
  cut_short_ = cut_short_ || code == v1::COMPILE_TIMED_OUT;
  return std::nullopt;
} catch (const ServiceError&) {
  // The time ran out or the queue is full, and the request has its answer all the same.
  if (scope_.cancelled) throw;
  cut_short_ = true;
  return std::nullopt;
}

}  // namespace kiln
