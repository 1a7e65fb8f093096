// Tells whether a process, together with its descendants, is making progress. The process need not
// cooperate, since its state is read from /proc. Not thread-safe.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "common/base/clock.h"

namespace kiln::cli {

// The name of the program that a process runs, or "" if the process cannot be seen.
std::string program_of(pid_t pid);

class ProcessWatch {
 public:
  // A compile may wait this long for a disk, a GPU or a server, and use no processor meanwhile.
  static constexpr Seconds kMaxIdleTime{15};

  // A process that cannot be seen, as in another PID namespace, always counts as making progress.
  explicit ProcessWatch(pid_t pid, Seconds max_idle_time = kMaxIdleTime)
      : pid_(pid), max_idle_time_(max_idle_time) {}

  // Returns the id of the process at the other end of a Unix socket, or 0 if it is not known.
  static pid_t peer_of(int socket);

  // Names the process for messages, as in "pid 4711 on node7".
  std::string description() const;
  // Whether a signal or a debugger has stopped the process.
  bool is_stopped() const;
  // Returns false if the process is stopped, or if it and its descendants have used almost no CPU
  // time for `max_idle_time`. It is also false if a descendant is stopped and nothing has run since
  // the last call. Call it about once a second. The idle time is counted from the first call.
  bool is_making_progress();

 private:
  const pid_t pid_;
  const Seconds max_idle_time_;
  // The processor time of the whole tree at the last call, and when it was last seen to be busy.
  Seconds last_cpu_time_{0};
  Seconds cpu_time_when_busy_{0};
  std::optional<Clock::time_point> busy_at_;
};

}  // namespace kiln::cli
