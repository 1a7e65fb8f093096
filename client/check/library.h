// Checks the kernels of one binary on each GPU.
#pragma once

#include "client/check/walk.h"
#include "common/launch/target.h"
#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

struct CheckOptions {
  // The GPUs to check on, with their limits filled in. If empty, each binary is checked on the
  // architectures that it has images for.
  std::vector<v1::Device> devices;
  uint32_t driver_version = 0;
  Repeated<v1::Launch> launches;
};

struct LibraryResult {
  // The caller fills in this message's counts.
  v1::LibraryCheck check;
  // True if the binary has any kernel, even a kernel that no launch matches.
  bool has_kernels = false;
  std::string warning;
  // Set if some fatbins were skipped because Kiln cannot read them.
  std::optional<v1::Error> not_checked;
};

// Throws a Refusal if the file is damaged, or exceeds a limit of limits.h.
LibraryResult check_library(const Binary& binary, const CheckOptions& options);

// Returns the target of each image, without unpacking the images. Throws as check_library does.
std::vector<Target> targets_in(const Binary& binary);

}  // namespace kiln::checking
