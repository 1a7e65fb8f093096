// Where a wrapped call would have gone without the drop-in. The program loads its libraries itself:
// nothing here loads one or keeps one loaded. Thread-safe, and safe beside a fork.
#pragma once

#include <string>

#include "client/guest/drop_in/api.h"

namespace kiln::dropin {

// Never freed.
struct Binding {
  const Api* api = nullptr;
  // Null for those that this release lacks.
  std::array<void*, kMaxFunctions> functions{};
  // The library's absolute path, and the first bytes that were loaded from there.
  std::string library;
  std::string headers;
  // Why the real library must do all the work, if it must.
  std::string unservable;

  int call(size_t function, const Arguments& arguments) const;
  bool operator==(const Binding&) const = default;
};

const Binding& binding_of(const Api& api, const Route& route);

// For a dlsym at `caller`. Null unless that would find the symbol in the API's own library.
const Binding* looked_up_binding(const Api& api, void* handle, const char* symbol,
                                 const void* caller);

}  // namespace kiln::dropin
