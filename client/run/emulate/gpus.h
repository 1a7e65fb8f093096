// The two GPUs of `kiln run --as`: the GPU that the user names, and the GPU that the machine has.
#pragma once

#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln::emulating {

struct Gpus {
  v1::Device named;
  v1::Device real;
  // The name that the driver reports for the named GPU. Programs choose their tunings by that name.
  std::string driver_name;

  // Returns the number of SMs that the program sees, which is never more than the real GPU has. A
  // kernel that waits for a block on each SM would otherwise hang.
  uint32_t shown_sm_count() const;
};

// Looks up the GPU called `name`, and the machine's real GPU. The driver is asked in a child
// process, so that it starts no threads in this process. Throws a UsageError if the name is not
// known, if there is no GPU, or if the machine's GPUs have different architectures.
Gpus find_gpus(const std::string& name);

}  // namespace kiln::emulating
