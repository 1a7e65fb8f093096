// Finds the processes of a run that still exist when its program has ended, such as those that `ray
// start` leaves. They are recognised by the relay's socket in their environment.
#pragma once

#include <string>
#include <vector>

#include "common/base/files.h"

namespace kiln::cli {

class Survivors {
 public:
  explicit Survivors(const fs::path& socket);

  bool are_any();
  // Like `are_any`, but first waits up to a few seconds for processes that may be ending with the
  // program. Those are the processes with a pending signal and, if the program has failed, all
  // others in the same session.
  bool will_any_go_on(bool has_program_failed);

 private:
  // The KILN_RELAY=SOCKET entry, as /proc/PID/environ spells it.
  const std::string setting_;
  // The /proc folders of the processes found so far. A process still counts after it has
  // overwritten its environment to set its title.
  std::vector<fs::path> found_;
};

}  // namespace kiln::cli
