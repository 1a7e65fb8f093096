// What `kiln run` asks its witness (helper.cc). The answer is one bool.
#pragma once

#include <sys/types.h>

namespace kiln::cli {

// Without "kiln", so that `pkill kiln` does not look like a signal to the group.
constexpr const char* kWitnessName = "signal-witness";

struct WitnessQuestion {
  int signal;
  pid_t sender;
};

}  // namespace kiln::cli
