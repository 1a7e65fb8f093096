#pragma once

#include <absl/synchronization/mutex.h>

namespace kiln {

// Debian builds Abseil with its deadlock detector on, which slows every lock that gRPC takes. The
// setting is process-wide, so only Kiln's own programs may call this, and not the client library.
inline void turn_off_deadlock_detection() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace kiln
