#pragma once

#include "common/base/clock.h"
#include "common/ipc/entry_stream.h"

namespace kiln {

// The daemon's end of an exchange.
class CallerStream : public EntryStream {
 public:
  // Returns whether `read` would return at once. Unlike a read that times out, it leaves the call
  // open.
  virtual bool await_message(Seconds timeout) = 0;
};

}  // namespace kiln
