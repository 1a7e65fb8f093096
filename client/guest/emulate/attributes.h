// Answers the driver's calls that read and set a kernel's attributes.
#pragma once

#include "client/guest/emulate/kernels.h"

namespace kiln::emulating {

// Makes sure that the relay has read the kernel's image, and returns the relay's reply to the
// question "kernel". The reply is cached in `kernel`, which owns it.
const Message& describe(Kernel& kernel);
// Returns a CUfunction_attribute of the code that the named GPU would load, or nullopt if the value
// is not known.
std::optional<int> named_attribute(Kernel& kernel, int id);
// Returns a CUfunction_attribute of the code that really runs, or 0 if the driver gives an error.
int real_attribute(void* handle, int id);

int get_attribute(const Call& call, int* value, int id, void* handle);
int function_set_attribute(const Call& call, void* function, int id, int value);
int kernel_set_attribute(const Call& call, int id, int value, void* kernel);

}  // namespace kiln::emulating
