// NVRTC's API, with compiles sent to Kiln. Every program is also created in the real library, which
// judges all arguments and does whatever cannot be served. Only a served compile is answered here.
#pragma once

#include "client/drop_in/binding.h"

namespace kiln::dropin {

// How a call came in: through dlsym, with its binding, or through the linker, with the rest.
struct Route {
  const Binding* binding = nullptr;
  const char* version = nullptr;
  const void* caller = nullptr;
};

// Returns an nvrtcResult.
int answer(Function function, const Route& route, const Arguments& arguments) noexcept;

}  // namespace kiln::dropin
