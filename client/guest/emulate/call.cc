#include "client/guest/emulate/call.h"

#include <dlfcn.h>

#include "client/guest/drop_in/dlsym.h"
#include "client/guest/drop_in/fork_safety.h"

namespace kiln::emulating {

void* real_function(const char* symbol) {
  const auto no_forks = dropin::hold_off_forks();
  const char* name = dropin::has_prefix(symbol, "nvml") ? "libnvidia-ml.so.1" : "libcuda.so.1";
  // The handle is never closed, since the function's address is kept.
  void* library = ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  void* function = library != nullptr ? dropin::next_dlsym()(library, symbol) : nullptr;
  // Clears the error of any failed look-up by Kiln, so that the program does not see it.
  ::dlerror();
  return function;
}

}  // namespace kiln::emulating
