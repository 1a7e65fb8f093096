// The drop-in stands in for dlsym, since that is how most programs reach these libraries.
#pragma once

namespace kiln::dropin {

using Dlsym = void* (*)(void*, const char*) noexcept;

// The dlsym that the program would have called.
Dlsym next_dlsym();

// A wrapper for what `caller` would get from dlsym, or null to leave the look-up to the real one.
void* wrapper_for(void* handle, const char* name, const void* caller) noexcept;

}  // namespace kiln::dropin
