// Builds the notes that `kiln warm` prints when its entries are meant for machines with another CPU
// architecture, where they would never hit.
#pragma once

#include "client/warm/warm_report.h"

namespace kiln::cli {

// Returns a note that names the other CPU architectures on which the recording was made. Returns ""
// if there are none, or if the recording is from a release that did not record its CPUs.
std::string note_on_recorded_cpus(const fs::path& recording);

// Returns a note that names the run's GPUs that are sold only with an Arm CPU. Returns "" if there
// are none, or if this machine has an Arm CPU. `targets` are the values of --target.
std::string note_on_arm_gpus(const WarmRun& run, const std::vector<std::string>& targets);

}  // namespace kiln::cli
