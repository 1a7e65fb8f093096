// Describes a library, such as NVRTC, whose functions the drop-in intercepts. Calls of functions
// that are not listed go straight to the library. Each listed function must return an int, and take
// at most six integers or pointers, which are passed in registers.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace kiln::dropin {

constexpr size_t kMaxFunctions = 16;

using Arguments = std::array<void*, 6>;
using AnyFunction = int (*)(void*, void*, void*, void*, void*, void*);

struct Binding;

// How a call reached the drop-in. A call through a pointer from dlsym sets `binding`. A call that
// the dynamic linker resolved sets `version` and `caller`.
struct Route {
  const Binding* binding = nullptr;
  // The symbol's version, such as "libnvrtc.so.13".
  const char* version = nullptr;
  const void* caller = nullptr;
};

struct Api {
  // The tool's name, and the library's name as messages show it.
  const char* tool;
  const char* label;
  // The prefix that the names of all the library's functions share.
  const char* prefix;
  // The functions to intercept. The first must exist in every release of the library.
  std::span<const char* const> functions;
  // Whether the library also exports each function as __NAME_MAJOR_MINOR, for each minor release up
  // to its own.
  bool suffixed;
  // Whether a file is this library, under any name that NVIDIA or auditwheel gives it.
  bool (*is_library)(std::string_view file_name);
  // The error code to return if the real function is missing, or if `answer` throws.
  int internal_error;
  int (*answer)(size_t function, const Route& route, const Arguments& arguments);
};

// The libraries of all tools. client/tools/apis.cc defines it.
extern const std::span<const Api* const> kApis;

// Calls `api.answer`. Returns `api.internal_error` if that throws, since no exception may reach a C
// caller.
int answer(const Api& api, size_t function, const Route& route,
           const Arguments& arguments) noexcept;

// Defines the wrapper `symbol`, which a .symver directive can export as a function of
// libSTEM.so.MAJOR. A directive with a single @ makes a non-default version. So only code that was
// linked with the library binds to the wrapper, and dlsym does not find the function until the
// process loads the real library.
#define KILN_DEFINE_WRAPPER(symbol, api, function, library_version)                        \
  extern "C" [[gnu::visibility("default")]] int symbol(void* a, void* b, void* c, void* d, \
                                                       void* e, void* f) {                 \
    return answer(api, function,                                                           \
                  {.version = (library_version), .caller = __builtin_return_address(0)},   \
                  {a, b, c, d, e, f});                                                     \
  }

}  // namespace kiln::dropin
