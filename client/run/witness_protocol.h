// The question that `kiln run` sends to its witness (helper.cc): has the witness also received this
// signal from this sender? If so, the signal went to the whole process group. The answer is one
// bool.
#pragma once

#include <sys/types.h>

namespace kiln::cli {

// The witness's process name. It lacks "kiln", so that `pkill kiln` does not look like a signal to
// the whole group.
constexpr const char* kWitnessName = "signal-witness";

struct WitnessQuestion {
  int signal;
  pid_t sender;
};

}  // namespace kiln::cli
