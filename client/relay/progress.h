// Tells the user at a terminal what a program is waiting for. It gives whole lines at growing
// intervals, since redrawing a line would overwrite the program's own output. Thread-safe.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/clock.h"
#include "common/base/mutex.h"

namespace kiln::cli {

class Progress {
 public:
  // `call` identifies the work. `activity` is a clause, as in "nvcc is compiling attention.cu".
  void begin(const void* call, std::string activity, Clock::time_point now = Clock::now());
  void end(const void* call);

  // Call it several times a second. Returns a line if one is due.
  std::optional<std::string> next_line(Clock::time_point now);

 private:
  struct Work {
    std::string activity;
    Clock::time_point start;
  };
  // A period in which the program compiles with hardly a pause. It may span many short compiles.
  struct Stretch {
    Clock::time_point start;
    Clock::time_point last_busy;
    Seconds next_line_after;
  };

  Mutex mutex_;
  std::map<const void*, Work> running_ KILN_GUARDED_BY(mutex_);
  std::optional<Stretch> stretch_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::cli
