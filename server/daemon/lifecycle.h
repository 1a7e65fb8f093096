// Sets up the daemon's process.
#pragma once

#include "common/base/files.h"

namespace kiln {

// Moves the daemon into the background. The constructor forks, and returns only in the child. The
// parent exits with 0 once the child calls `ready`, or with the child's status if the child ends
// first, so whoever started the daemon knows when to connect. Construct this before starting any
// thread.
class Background {
 public:
  Background();

  // Redirects the standard streams to /dev/null, changes the working directory to /, and lets the
  // parent exit.
  void ready();

 private:
  Fd parent_;
};

// Raises the limit on open files as far as allowed, up to kMaxDescriptors. If address space is
// limited, also uses fewer malloc arenas and smaller thread stacks.
void fit_to_process_limits();

}  // namespace kiln
