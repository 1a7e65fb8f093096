// Interposes dlsym in a preloaded library, since most programs reach NVIDIA's libraries through
// dlsym. Each library that links dlsym.cc must define `may_be_wrapped` and `wrapper_for`.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace kiln::dropin {

using Dlsym = void* (*)(void*, const char*) noexcept;

// Returns the dlsym that the program would have called without this library.
Dlsym next_dlsym();

// Returns the next definition of `name`, which the program would have called without this library,
// and caches it in `known`. The caller's static `known` must need no initialisation guard, since a
// sanitizer's runtime would reach the guard before the runtime is ready.
template <class Function>
[[gnu::always_inline]] inline Function* next_definition(std::atomic<Function*>& known,
                                                        const char* name) {
  if (known == nullptr) known = reinterpret_cast<Function*>(next_dlsym()(RTLD_NEXT, name));
  return known;
}

// A quick test of whether `wrapper_for` should be asked about `name`. A sanitizer's runtime calls
// it while starting, so it must use no function that a sanitizer intercepts.
bool may_be_wrapped(const char* name);

[[gnu::always_inline]] inline bool has_prefix(const char* name, const char* prefix) {
  while (*prefix != '\0' && *prefix == *name) ++prefix, ++name;
  return *prefix == '\0';
}

// Returns a wrapper for the function that `caller` would get from dlsym, or null to leave the
// look-up to the real dlsym.
void* wrapper_for(void* handle, const char* name, const void* caller) noexcept;

}  // namespace kiln::dropin
