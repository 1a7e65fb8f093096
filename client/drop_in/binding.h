// Where a wrapped call would have gone without the drop-in. The program loads its NVRTC itself:
// nothing here loads a library or keeps one loaded. Thread-safe, and safe beside a fork.
#pragma once

#include <string>

#include "client/drop_in/functions.h"

namespace kiln::dropin {

// Never freed.
struct Binding {
  // Null for those that this release lacks.
  std::array<void*, kFunctionCount> functions{};
  // The library's absolute path, and the first bytes that were loaded from there.
  std::string library;
  std::string headers;
  // Why the real library must do all the compiles, if it must.
  std::string unservable;

  // NVRTC_ERROR_INTERNAL_ERROR if there is no such function.
  int call(Function function, const Arguments& arguments) const;
  bool operator==(const Binding&) const = default;
};

// For a reference that the code at `caller` was linked with. `version` is "libnvrtc.so.N".
const Binding& linked_binding(const char* version, const void* caller);

// For a dlsym at `caller`. Null unless that would find the function in a libnvrtc.
const Binding* looked_up_binding(void* handle, Function function, const void* caller);

}  // namespace kiln::dropin
