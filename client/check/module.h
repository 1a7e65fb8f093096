// Checks the kernels of one module on one GPU. A module is what the driver loads as a unit: a
// fatbin, or a single cubin or PTX file.
#pragma once

#include <functional>

#include "client/check/fatbin.h"
#include "client/check/triton.h"
#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Returns whether the host code that embeds a fatbin may launch the kernel with this symbol.
using MayLaunch = std::function<bool(const std::string& symbol)>;

// Returns a result for each kernel that matches a launch, or for every kernel if there are no
// launches. A kernel that is missing from the GPU's image is included only if a launch names it, or
// if the host code may launch it. The counts are left unset. Throws as Fatbin's methods do.
v1::DeviceCheck check_module(Fatbin& fatbin, const v1::Device& device,
                             const Repeated<v1::Launch>& launches,
                             const std::optional<TritonMetadata>& triton,
                             const MayLaunch& may_launch);

// Checks one launch, like validate_kernel. Values that `given` leaves out are taken from Triton's
// metadata, and the grid defaults to one cluster. The verdict is NOT_CHECKED if the kernel uses
// dynamic shared memory and neither the launch nor the metadata gives the size.
v1::Verdict check_launch(const v1::Artifact& artifact, v1::Kernel kernel, bool has_dynamic_shared,
                         const v1::Launch& given, const v1::Device& device,
                         const std::optional<TritonMetadata>& triton);

}  // namespace kiln::checking
