// Checks which kernels in wheels, libraries and other binaries will run on which GPUs. It needs no
// daemon, no CUDA and no GPU. Link the CMake target Kiln::check.
#pragma once

#include "kiln/errors.h"
#include "kiln/v1/check.pb.h"

namespace kiln {

// Checks the request's files. Kernels that will not run, and damaged files, are reported in the
// response. Throws a Refusal for an unknown GPU, and std::system_error for a path that cannot be
// read or written. Throws a ServiceError for an unknown driver, or for a baseline that is damaged
// or was written for other GPUs, another driver or other launches.
v1::CheckResponse check(const v1::CheckRequest& request);

}  // namespace kiln
