// GPUs by name, and their limits.
#pragma once

#include <string_view>
#include <vector>

#include "common/launch/target.h"
#include "kiln/launch.h"

namespace kiln {

// Returns every GPU product that Kiln knows, with its limits.
std::vector<v1::Device> products();

v1::Device device_of_architecture(uint32_t sm);

// Returns `device` with its name resolved, and with any missing limits filled in from Kiln's table.
// `limits` stays unset if neither `device` nor the table has them. Throws a Refusal for an unknown
// name or a malformed compute capability.
v1::Device complete_device(const v1::Device& device);

// Returns whether `name`, a target or a GPU's name, covers architecture `sm`. Throws a Refusal if
// the name is unknown.
bool is_for_architecture(const std::string& name, uint32_t sm);

uint32_t sm_of(const v1::Device& device);

// Returns the device's name for messages, such as "H100 SXM (sm_90)" or "sm_90".
std::string device_label(const v1::Device& device);

}  // namespace kiln
