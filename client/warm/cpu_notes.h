// What `kiln warm` says when its work is meant for another kind of CPU, where it would never hit.
#pragma once

#include "client/warm/warm_report.h"

namespace kiln::cli {

// Says on which other kinds of CPU the recording was made. It is empty if there are none, or if the
// recording is from a release that did not note them.
std::string note_on_recorded_cpus(const fs::path& recording);

// Names the run's GPUs that come only with an Arm CPU. It is empty if there are none, or if this
// machine has such a CPU. `targets` are those of --target.
std::string note_on_arm_gpus(const WarmRun& run, const std::vector<std::string>& targets);

}  // namespace kiln::cli
