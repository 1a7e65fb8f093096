// Answers a program's queries about its GPUs with the named GPU's properties. Each function that
// takes a Call handles the driver's or NVML's function of a similar name.
#pragma once

#include <optional>

#include "client/guest/emulate/call.h"

namespace kiln::emulating {

// Returns the value that the program is shown for a CUdevice_attribute, or nullopt if the program
// sees the real GPU's value.
std::optional<int> shown_attribute(int id);
int shown_sm_count();
// Returns the named GPU's compute capability as a number, such as 120 for 12.0.
int shown_architecture();

int device_get_attribute(const Call& call, int* value, int id);
int device_get_name(const Call& call, char* name, int size);
int device_compute_capability(const Call& call, int* major, int* minor);
int tensor_map_encode(const Call& call);

int nvml_get_name(const Call& call, void* device, char* name, int size);
int nvml_get_compute_capability(const Call& call, void* device, int* major, int* minor);
int nvml_get_architecture(const Call& call, void* device, unsigned* architecture);

}  // namespace kiln::emulating
