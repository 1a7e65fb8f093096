#pragma once

#include <mutex>
#include <optional>

namespace kiln {

// A value that is derived from its owner on first use. Thread-safe.
template <class Value>
class Lazy {
 public:
  // `make` must not throw.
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
