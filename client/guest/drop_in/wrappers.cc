// The wrappers that dlsym returns to a program in place of the library's own functions.
#include <algorithm>
#include <utility>

#include "client/guest/drop_in/binding.h"
#include "client/guest/drop_in/dlsym.h"
#include "client/guest/drop_in/fork_safety.h"

namespace kiln::dropin {
namespace {

// Each library that dlsym is asked about gets a slot, with its own set of wrappers.
constexpr size_t kSlots = 16;
std::array<const Binding*, kSlots> slots{};

template <size_t Index>
int slot_wrapper(void* a, void* b, void* c, void* d, void* e, void* f) {
  const Binding* binding = slots[Index / kMaxFunctions];
  return answer(*binding->api, Index % kMaxFunctions, {.binding = binding}, {a, b, c, d, e, f});
}

constexpr auto kSlotWrappers = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array<AnyFunction, sizeof...(Index)>{&slot_wrapper<Index>...};
}
(std::make_index_sequence<kSlots * kMaxFunctions>());

void* wrapper_in_slot(const Binding* binding, size_t function) {
  const auto lock = lock_tables();
  for (size_t slot = 0; slot < kSlots; ++slot) {
    if (slots[slot] == nullptr) slots[slot] = binding;
    if (slots[slot] == binding)
      return reinterpret_cast<void*>(kSlotWrappers[slot * kMaxFunctions + function]);
  }
  return nullptr;
}

}  // namespace

int answer(const Api& api, size_t function, const Route& route,
           const Arguments& arguments) noexcept {
  try {
    return api.answer(function, route, arguments);
  } catch (const std::exception&) {
    return api.internal_error;
  }
}

void* wrapper_for(void* handle, const char* name, const void* caller) noexcept try {
  for (const Api* api : kApis) {
    std::string_view plain = name;
    if (api->suffixed && plain.starts_with("__")) plain = plain.substr(2, plain.find('_', 2) - 2);
    const auto found = std::ranges::find(api->functions, plain);
    if (found == api->functions.end()) continue;
    if (const Binding* binding = looked_up_binding(*api, handle, name, caller))
      return wrapper_in_slot(binding, static_cast<size_t>(found - api->functions.begin()));
  }
  return nullptr;
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace kiln::dropin
