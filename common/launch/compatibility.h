// Checks whether a binary loads on a GPU and its driver.
#pragma once

#include <optional>
#include <string>

#include "common/launch/target.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Returns whether code that was built for `built` runs on architecture `sm`. For PTX,
// `built.is_virtual` must be set.
bool runs_on(const Target& built, uint32_t sm);
// Returns a warning if `sm` is a Tegra GPU and `built` is a cubin for another architecture, which
// may fail to load even if runs_on() is true. Otherwise returns nullopt.
std::optional<std::string> doubt_on_tegra(const Target& built, uint32_t sm);
// Returns the artifact's target, with `is_virtual` set for PTX.
Target target_of(const v1::Artifact& artifact);

// Describes the driver that a CUDA release needs, as in "driver R580 or later". `cuda_version` is
// in the driver API's form, where 13000 is 13.0.
std::string driver_for(uint32_t cuda_version);
// Returns the CUDA release that a driver supports, given text such as "580", "R580", "580.65.06" or
// "13.0". Throws a ServiceError if the text names no known driver.
uint32_t parse_driver(std::string_view text);
// Throws a Refusal if the device's driver is known to be too old.
void check_driver(const v1::Artifact& artifact, const v1::Device& device);

// Throws a Refusal if the artifact does not load on the device. Otherwise returns a description of
// what could not be checked, or nullopt if everything was checked.
std::optional<std::string> check_loads(const v1::Artifact& artifact, const v1::Device& device);

}  // namespace kiln
