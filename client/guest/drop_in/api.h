// A library that the drop-in stands in front of. Functions that are not listed go straight to it.
// Each takes at most six integers or pointers, which travel in registers, and returns an int.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace kiln::dropin {

constexpr size_t kMaxFunctions = 16;

using Arguments = std::array<void*, 6>;
using AnyFunction = int (*)(void*, void*, void*, void*, void*, void*);

struct Binding;

// How a call came in: through dlsym, with its binding, or through the linker, with the rest.
struct Route {
  const Binding* binding = nullptr;
  // Such as "libnvrtc.so.13".
  const char* version = nullptr;
  const void* caller = nullptr;
};

struct Api {
  // As the relay knows it, and as people do.
  const char* tool;
  const char* label;
  // The first is one that every release has.
  std::span<const char* const> functions;
  // Each function is also exported as __NAME_MAJOR_MINOR, for each minor release up to its own.
  bool suffixed;
  // Also by another name that NVIDIA or auditwheel gives its file.
  bool (*is_library)(std::string_view file_name);
  // The result of a call that cannot be made.
  int internal_error;
  int (*answer)(size_t function, const Route& route, const Arguments& arguments);
};

extern const Api kNvrtcApi;
extern const Api kNvJitLinkApi;

// No exception may reach a C caller.
int answer(const Api& api, size_t function, const Route& route,
           const Arguments& arguments) noexcept;

// Defines `symbol`, which a .symver can export as the function of libSTEM.so.MAJOR. With one @, a
// version is not the default. So only code that was linked with the library binds to it, and to
// dlsym the process still has no such library until it loads one.
#define KILN_DEFINE_WRAPPER(symbol, api, function, library_version)                        \
  extern "C" [[gnu::visibility("default")]] int symbol(void* a, void* b, void* c, void* d, \
                                                       void* e, void* f) {                 \
    return answer(api, function,                                                           \
                  {.version = (library_version), .caller = __builtin_return_address(0)},   \
                  {a, b, c, d, e, f});                                                     \
  }

}  // namespace kiln::dropin
