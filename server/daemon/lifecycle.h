// Setting the daemon's process up.
#pragma once

#include "common/base/files.h"

namespace kiln {

// Forks. The parent waits, then exits with 0 after `ready` or else with the child's status, so
// whoever started it knows when to connect. Make it before any thread.
class Background {
 public:
  Background();

  // Lets go of the terminal, the pipes and the working directory.
  void ready();

 private:
  Fd parent_;
};

// Takes the descriptors that it may, and spares address space where that is limited.
void fit_to_process_limits();

}  // namespace kiln
