#pragma once

#include <absl/synchronization/mutex.h>

namespace kiln {

// Debian builds Abseil with its deadlock detector on, which slows every lock that gRPC takes.
// This is process-wide, so it is for Kiln's own programs and not for its library.
inline void turn_off_deadlock_detection() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace kiln
