// Represents one intercepted call of the CUDA driver or of NVML, under `kiln run --as`.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <tuple>

#include "client/guest/connection.h"

namespace kiln::emulating {

using guest::Message;

// Every wrapped function takes at most 15 integers or pointers, and returns an int.
using Word = uintptr_t;
using AnyFunction = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                            Word, Word, Word);

// These are values of CUresult.
constexpr int kInvalidValue = 1;
constexpr int kNotFound = 500;
constexpr int kNotSupported = 801;

struct Call {
  const char* symbol;
  // The function's name without its suffixes, as the program's source has it.
  const char* name;
  AnyFunction real;
  const void* caller;
  std::array<Word, 15> arguments;

  // Makes the real call.
  int operator()() const { return std::apply(real, arguments); }
  // Returns a copy of the call in which the argument at `index` is `value`.
  template <class Value>
  Call with(size_t index, Value value) const {
    Call changed = *this;
    changed.arguments[index] = (Word)value;  // NOLINT(google-readability-casting)
    return changed;
  }
};

// Returns a function of the real driver or of NVML, or null if the library is not loaded or lacks
// the function.
void* real_function(const char* symbol);

template <class... Arguments>
int call_real(const char* symbol, Arguments... arguments) {
  void* function = real_function(symbol);
  return function == nullptr ? kNotFound
                             : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

}  // namespace kiln::emulating
