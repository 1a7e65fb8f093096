#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "client/guest/drop_in/fork_safety.h"

namespace kiln::dropin {

// Maps each handle that the real library has made to the drop-in's State for that handle. The map
// is thread-safe, but only one thread at a time may use a State, as is true of its handle.
template <class State>
class Handles {
 public:
  static void add(void* handle, State state) {
    const auto lock = lock_tables();
    states()[handle] = std::move(state);
  }

  // Returns null if the handle was not added. The map owns the State until `remove` is called.
  static State* find(void* handle) {
    const auto lock = lock_tables();
    const auto found = states().find(handle);
    return found == states().end() ? nullptr : &found->second;
  }

  static auto remove(void* handle) {
    const auto lock = lock_tables();
    return states().extract(handle);
  }

 private:
  // Never destroyed, since threads may compile during exit.
  static std::map<void*, State>& states() {
    static auto& instance = *new std::map<void*, State>;
    return instance;
  }
};

// Copies the array of strings that two arguments of an intercepted call describe. Returns false if
// the count is negative, or if the array or one of its strings is null.
inline bool copy_strings(void* count_argument, void* strings_argument,
                         std::vector<std::string>& copies) {
  const auto count = static_cast<int>(reinterpret_cast<intptr_t>(count_argument));
  const auto* strings = static_cast<const char* const*>(strings_argument);
  if (count < 0 ||
      (count > 0 && (strings == nullptr || std::count(strings, strings + count, nullptr) > 0)))
    return false;
  copies.assign(strings, strings + count);
  return true;
}

inline void* as_argument(size_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace kiln::dropin
