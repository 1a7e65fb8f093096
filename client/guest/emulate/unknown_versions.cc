#include "client/guest/emulate/unknown_versions.h"

#include <atomic>
#include <utility>

#include "client/guest/drop_in/fork_safety.h"
#include "client/guest/emulate/call.h"

namespace kiln::emulating {
namespace {

struct Slot {
  const char* name = nullptr;
  void* real = nullptr;
  std::atomic<bool> was_called = false;
};

constexpr size_t kSlots = 32;
std::array<Slot, kSlots> slots;

void report(const char* name) {
  guest::ask_emulator("unknown_version", Message().add("call", name));
}

template <size_t Index, class... Words>
int forward(Words... words) {
  Slot& slot = slots[Index];
  if (!slot.was_called.exchange(true)) report(slot.name);
  return reinterpret_cast<AnyFunction>(slot.real)(words...);
}

constexpr auto kForwarders = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array<AnyFunction, kSlots>{&forward<Index>...};
}
(std::make_index_sequence<kSlots>());

}  // namespace

void* watch_unknown_version(const char* name, void* real) {
  auto lock = dropin::lock_tables();
  for (size_t index = 0; index < kSlots; ++index) {
    Slot& slot = slots[index];
    if (slot.real == nullptr) std::tie(slot.name, slot.real) = std::pair(name, real);
    if (slot.real == real) return reinterpret_cast<void*>(kForwarders[index]);
  }
  lock.unlock();
  report(name);
  return real;
}

}  // namespace kiln::emulating
