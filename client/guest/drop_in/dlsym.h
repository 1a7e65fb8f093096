// A preloaded library stands in for dlsym, since that is how most programs reach NVIDIA's
// libraries. Each library that links dlsym.cc defines `may_be_wrapped` and `wrapper_for`.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace kiln::dropin {

using Dlsym = void* (*)(void*, const char*) noexcept;

// The dlsym that the program would have called.
Dlsym next_dlsym();

// The function that the program would have called. The caller's static `known` has no guard, which
// a sanitizer's runtime would meet before it is ready.
template <class Function>
[[gnu::always_inline]] inline Function* next_definition(std::atomic<Function*>& known,
                                                        const char* name) {
  if (known == nullptr) known = reinterpret_cast<Function*>(next_dlsym()(RTLD_NEXT, name));
  return known;
}

// Whether to ask `wrapper_for`. A sanitizer's runtime calls it while it starts.
bool may_be_wrapped(const char* name);

[[gnu::always_inline]] inline bool has_prefix(const char* name, const char* prefix) {
  while (*prefix != '\0' && *prefix == *name) ++prefix, ++name;
  return *prefix == '\0';
}

// A wrapper for what `caller` would get from dlsym, or null to leave the look-up to the real one.
void* wrapper_for(void* handle, const char* name, const void* caller) noexcept;

}  // namespace kiln::dropin
