#pragma once

#include "common/base/clock.h"
#include "common/ipc/entry_stream.h"

namespace kiln {

// The daemon's end of the stream over which a caller asks for, or stores, one caller-made entry.
class CallerStream : public EntryStream {
 public:
  // Waits for up to `timeout`, and returns whether `read` would now return at once. Unlike a read
  // that times out, this leaves the call open.
  virtual bool await_message(Seconds timeout) = 0;
};

}  // namespace kiln
