// Limits on the size of the files that a client reads to send to the daemon. A client cannot know a
// shared daemon's limits, so these limits are generous: they only stop a file that would fill the
// client's memory, and the daemon then applies its own. kiln/_input_files.py has the same limits
// for Python.
#pragma once

#include "common/base/files.h"

namespace kiln {

struct InputLimit {
  uint64_t bytes;
  // The daemon's flag for this kind of input, and the variable that raises the client's limit.
  const char* flag;
  const char* variable;
};

InputLimit source_size_limit();
// Returns the limit for link inputs and headers, each of which must fit in one message.
InputLimit message_size_limit();

// These throw a Refusal with LIMIT_EXCEEDED if the input is over the limit, and std::system_error
// if it cannot be read.
std::string read_input(const fs::path& path, const InputLimit& limit);
std::string read_standard_input(const InputLimit& limit);

}  // namespace kiln
