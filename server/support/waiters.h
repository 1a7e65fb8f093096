#pragma once

#include <chrono>

#include "kiln/errors.h"

namespace kiln {

// Represents the callers who are waiting for a piece of work. The results of the methods may change
// while the work runs. Thread-safe.
class Waiters {
 public:
  // How long code may block before it polls these methods again.
  static constexpr std::chrono::milliseconds kPoll{25};

  virtual ~Waiters() = default;
  virtual bool interactive() const = 0;
  virtual bool abandoned() const = 0;
  // Returns true while the work waits for a caller that is slow to answer, and so uses no CPU.
  virtual bool stalled() const { return false; }

  void throw_if_abandoned() const {
    if (abandoned()) throw ServiceError(StatusCode::kCancelled, "the request was cancelled");
  }
};

}  // namespace kiln
