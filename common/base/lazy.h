#pragma once

#include <mutex>
#include <optional>

namespace kiln {

// A member whose value is computed on first use and then kept. Thread-safe.
template <class Value>
class Lazy {
 public:
  // Returns the value, calling `make` to compute it the first time. `make` must not throw.
  template <class Make>
  const Value& get(const Make& make) const {
    std::call_once(once_, [&] { value_.emplace(make()); });
    return *value_;
  }

 private:
  mutable std::once_flag once_;
  mutable std::optional<Value> value_;
};

}  // namespace kiln
