// The addresses that a program gets in place of NVRTC's, from the linker and from dlsym.
#include <algorithm>
#include <utility>

#include "client/drop_in/dlsym.h"
#include "client/drop_in/fork_safety.h"
#include "client/tools/nvrtc/drop_in.h"

namespace kiln::dropin {
namespace {

// Each library that dlsym is asked about gets a slot, with its own set of wrappers.
constexpr size_t kSlots = 16;
std::array<const Binding*, kSlots> slots{};

template <size_t Index>
int slot_wrapper(void* a, void* b, void* c, void* d, void* e, void* f) {
  return answer(static_cast<Function>(Index % kFunctionCount),
                {.binding = slots[Index / kFunctionCount]}, {a, b, c, d, e, f});
}

constexpr auto kSlotWrappers = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array<AnyFunction, sizeof...(Index)>{&slot_wrapper<Index>...};
}
(std::make_index_sequence<kSlots * kFunctionCount>());

}  // namespace

void* wrapper_for(void* handle, const char* name, const void* caller) noexcept {
  const auto function = static_cast<Function>(
      std::ranges::find(kFunctionNames, std::string_view(name)) - std::begin(kFunctionNames));
  try {
    const Binding* binding =
        function < kFunctionCount ? looked_up_binding(handle, function, caller) : nullptr;
    if (binding == nullptr) return nullptr;
    const auto lock = lock_tables();
    for (size_t slot = 0; slot < kSlots; ++slot) {
      if (slots[slot] == nullptr) slots[slot] = binding;
      if (slots[slot] == binding)
        return reinterpret_cast<void*>(kSlotWrappers[slot * kFunctionCount + function]);
    }
    return nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

// With one @, a version is not the default. Only code that was linked with libnvrtc binds to it,
// and to dlsym the process still has no NVRTC until it loads one.
#define KILN_EXPORT(name, major)                                                                \
  extern "C" [[gnu::visibility("default")]] int kiln_##name##major(void* a, void* b, void* c,   \
                                                                   void* d, void* e, void* f) { \
    return answer(k##name,                                                                      \
                  {.version = "libnvrtc.so." #major, .caller = __builtin_return_address(0)},    \
                  {a, b, c, d, e, f});                                                          \
  }                                                                                             \
  __asm__(".symver kiln_" #name #major ", nvrtc" #name "@libnvrtc.so." #major);
#define KILN_EXPORT_12(name) KILN_EXPORT(name, 12)
#define KILN_EXPORT_13(name) KILN_EXPORT(name, 13)

KILN_NVRTC_FUNCTIONS(KILN_EXPORT_12)
KILN_NVRTC_COMMON_FUNCTIONS(KILN_EXPORT_13)

}  // namespace kiln::dropin
