// The two GPUs of `kiln run --as`: the GPU that the user names, and the GPU that the machine has.
#pragma once

#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln::emulating {

struct Gpus {
  v1::Device named;
  v1::Device real;
  // What the named GPU's driver calls it, since programs choose their tunings by that name.
  std::string driver_name;

  // A kernel that waits for a block on each SM would hang if it were shown more SMs than there are.
  uint32_t shown_sm_count() const;
};

// Asks the driver in a child process, so that this process gets no threads. Throws a UsageError if
// the name is not known, if there is no GPU, or if the GPUs are of several kinds.
Gpus find_gpus(const std::string& name);

}  // namespace kiln::emulating
