// Starting in the background, and being the only daemon on a socket.
#pragma once

#include <optional>

#include "common/base/clock.h"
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

// The lock that goes with a socket, held until the Fd is closed. If its holder is starting or
// stopping, waits to see which. Returns nothing if another daemon is serving there.
std::optional<Fd> claim_socket(const fs::path& socket);

}  // namespace kiln
