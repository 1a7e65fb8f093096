// A library that the drop-in stands in front of. Unlisted functions go straight to the library.
// Each function takes at most six integers or pointers, which travel in registers, and returns an
// int.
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
  // The tool's name, and the library's name for people.
  const char* tool;
  const char* label;
  // How the name of every function starts.
  const char* prefix;
  // Every release must have the first function.
  std::span<const char* const> functions;
  // Each function is also exported as __NAME_MAJOR_MINOR, for each minor release up to its own.
  bool suffixed;
  // Whether a file is this library, under any name that NVIDIA or auditwheel gives it.
  bool (*is_library)(std::string_view file_name);
  // The result of a call that cannot be made.
  int internal_error;
  int (*answer)(size_t function, const Route& route, const Arguments& arguments);
};

// The libraries of all tools. client/tools/apis.cc defines it.
extern const std::span<const Api* const> kApis;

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
