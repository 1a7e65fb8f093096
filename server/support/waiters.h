#pragma once

#include <chrono>

#include "kiln/errors.h"

namespace kiln {

// Whoever waits for a piece of work. The answers may change while it runs; any thread may ask.
class Waiters {
 public:
  // How long a wait may last before it asks again.
  static constexpr std::chrono::milliseconds kPoll{25};

  virtual ~Waiters() = default;
  virtual bool interactive() const = 0;
  virtual bool abandoned() const = 0;
  // The work is held up by a caller that is slow to answer, so it uses no processor.
  virtual bool stalled() const { return false; }

  void throw_if_abandoned() const {
    if (abandoned()) throw ServiceError(StatusCode::kCancelled, "the request was cancelled");
  }
};

}  // namespace kiln
