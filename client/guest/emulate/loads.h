// Answers the driver's calls that load code and that look kernels up in it.
#pragma once

#include "client/guest/emulate/call.h"

namespace kiln::emulating {

int module_load(const Call& call, void** module, const char* path);
int module_load_data(const Call& call, void** module, const void* code);
int library_load_from_file(const Call& call, void** library, const char* path);
int library_load_data(const Call& call, void** library, const void* code);

int get_kernel(const Call& call, void** handle, void* module, const char* name);
int enumerate_kernels(const Call& call, void** handles, unsigned count, void* module);
int library_get_module(const Call& call, void** module, void* library);
int kernel_get_function(const Call& call, void** function, void* kernel);

int link_add(const Call& call);
int link_complete(const Call& call, void* state, const char** cubin, const size_t* size);

}  // namespace kiln::emulating
