// Finds the real function that an intercepted call would have reached without the drop-in. The
// program loads its libraries itself: nothing here loads a library or keeps it loaded. Thread-safe,
// also while another thread forks.
#pragma once

#include <string>

#include "client/guest/drop_in/api.h"

namespace kiln::dropin {

// The real functions of one loaded library. The Bindings that the functions below return are never
// freed.
struct Binding {
  const Api* api = nullptr;
  // Indexed like Api::functions. An element is null if this release of the library lacks the
  // function.
  std::array<void*, kMaxFunctions> functions{};
  // The library's absolute path, and the first bytes that were loaded from there.
  std::string library;
  std::string headers;
  // If not empty, the reason why Kiln cannot serve this library, which must then do all the work.
  std::string unservable;

  // Calls the real function. Returns Api::internal_error if the library lacks it.
  int call(size_t function, const Arguments& arguments) const;
  bool operator==(const Binding&) const = default;
};

const Binding& binding_of(const Api& api, const Route& route);

// Returns the binding for a dlsym(handle, symbol) that the code at `caller` makes. Returns null
// unless that dlsym would find the symbol in the API's own library.
const Binding* looked_up_binding(const Api& api, void* handle, const char* symbol,
                                 const void* caller);

}  // namespace kiln::dropin
