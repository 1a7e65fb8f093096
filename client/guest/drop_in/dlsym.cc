// A sanitizer's runtime calls dlsym while it starts, so nothing here may use what it intercepts.
// This file is always optimised and never instrumented: see CMakeLists.txt.
#include "client/guest/drop_in/dlsym.h"

#include <dlfcn.h>

#include <atomic>
#include <initializer_list>

namespace kiln::dropin {
namespace {

std::atomic<Dlsym> known_dlsym = nullptr;

}  // namespace

[[gnu::noinline]] Dlsym next_dlsym() {
  if (const Dlsym known = known_dlsym) return known;
  // These are dlsym's symbol versions on x86-64, on AArch64, and on any machine since dlsym moved
  // into libc.
  for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.34"}) {
    if (const auto libcs = reinterpret_cast<Dlsym>(::dlvsym(RTLD_NEXT, "dlsym", version))) {
      // Another preloaded library may interpose dlsym too.
      known_dlsym = reinterpret_cast<Dlsym>(libcs(RTLD_NEXT, "dlsym"));
      break;
    }
  }
  return known_dlsym;
}

}  // namespace kiln::dropin

extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  using namespace kiln::dropin;
  if (may_be_wrapped(name)) {
    if (void* wrapper = wrapper_for(handle, name, __builtin_return_address(0))) return wrapper;
  }
  // A tail call: RTLD_NEXT and RTLD_DEFAULT depend on the return address.
  return next_dlsym()(handle, name);
}

// ASan stops a program in which any library is loaded before ASan's own. `kiln run` also turns that
// check off in ASAN_OPTIONS, since a script may overwrite the variable and a program may override
// this function.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
