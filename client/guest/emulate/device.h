// What the program is told of its GPUs. Each function that takes a Call answers the driver's or
// NVML's function of a like name.
#pragma once

#include <optional>

#include "client/guest/emulate/call.h"

namespace kiln::emulating {

// A CUdevice_attribute, if it is shown in place of the real GPU's.
std::optional<int> shown_attribute(int id);
int shown_sm_count();
// As in 120 for compute capability 12.0.
int shown_architecture();

int device_get_attribute(const Call& call, int* value, int id);
int device_get_name(const Call& call, char* name, int size);
int device_compute_capability(const Call& call, int* major, int* minor);
int tensor_map_encode(const Call& call);

int nvml_get_name(const Call& call, void* device, char* name, int size);
int nvml_get_compute_capability(const Call& call, void* device, int* major, int* minor);
int nvml_get_architecture(const Call& call, void* device, unsigned* architecture);

}  // namespace kiln::emulating
