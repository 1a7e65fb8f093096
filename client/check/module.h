// Checks the kernels of one module, which is what the driver loads as a unit, on one GPU.
#pragma once

#include <functional>

#include "client/check/fatbin.h"
#include "client/check/triton.h"
#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Says whether the host code that holds a fatbin may launch the kernel that has this symbol.
using MayLaunch = std::function<bool(const std::string& symbol)>;

// Returns the kernels that match a launch, or all kernels if there are no launches. Of those that
// the chosen image lacks, it returns the ones that a launch names or the host code may launch. It
// sets no counts. Throws as Fatbin does.
v1::DeviceCheck check_module(Fatbin& fatbin, const v1::Device& device,
                             const Repeated<v1::Launch>& launches,
                             const std::optional<TritonMetadata>& triton,
                             const MayLaunch& may_launch);

// As validate_kernel, with what `given` leaves out taken from Triton's metadata, and one cluster as
// the default grid. The verdict is NOT_CHECKED if the kernel has dynamic shared memory and nothing
// gives its size.
v1::Verdict check_launch(const v1::Artifact& artifact, v1::Kernel kernel, bool has_dynamic_shared,
                         const v1::Launch& given, const v1::Device& device,
                         const std::optional<TritonMetadata>& triton);

}  // namespace kiln::checking
