// The processes of a run that are still there when its program has ended, such as those that
// `ray start` leaves. They are found by the relay's socket in their environment.
#pragma once

#include <string>
#include <vector>

#include "common/base/files.h"

namespace kiln::cli {

class Survivors {
 public:
  explicit Survivors(const fs::path& socket);

  bool are_any();
  // As are_any, but it first waits a few seconds at most for those that may be ending with the
  // program: any that has a signal to take, and after a failure, the rest of the session.
  bool will_any_go_on(bool has_program_failed);

 private:
  // The variable that leads to the relay, as /proc/PID/environ spells it.
  const std::string setting_;
  // Folders in /proc. A process that was found still counts after it has overwritten its
  // environment with a title.
  std::vector<fs::path> found_;
};

}  // namespace kiln::cli
