// Answers the driver's calls that read and set a kernel's attributes.
#pragma once

#include "client/guest/emulate/kernels.h"

namespace kiln::emulating {

// Makes sure that the relay has read the kernel's image, and returns its reply to "kernel".
const Message& describe(Kernel& kernel);
// An attribute of the code that the named GPU would load, if it is known.
std::optional<int> named_attribute(Kernel& kernel, int id);
// An attribute of the code that really runs, or 0.
int real_attribute(void* handle, int id);

int get_attribute(const Call& call, int* value, int id, void* handle);
int function_set_attribute(const Call& call, void* function, int id, int value);
int kernel_set_attribute(const Call& call, int id, int value, void* kernel);

}  // namespace kiln::emulating
