// Connects a library that Kiln has loaded into a program to the relay of `kiln run`.
#pragma once

#include <functional>

#include "client/guest/protocol.h"

namespace kiln::guest {

using protocol::Message;

// Whether `kiln run` serves this tool.
bool is_served(std::string_view tool);

// Returns the name of the GPU that the program is shown under --as, and otherwise an empty string.
std::string_view emulated_gpu_name();

// Sends a question to the emulator (client/run/emulate/emulator.h) and returns its reply. The reply
// is empty if the relay has gone.
Message ask_emulator(const char* question, Message fields);

// Returns the first message of a call, with its `type` and `tool` fields set.
Message request(const char* type, const char* tool);

// Opens a new connection to the relay, passes it to `talk`, and returns the connection. If the
// relay has gone, returns a closed descriptor and prints a warning about `label`, at most once per
// process.
Fd with_relay(const char* label, const std::function<void(int)>& talk);

// Returns the working directory, or "" if it has been deleted. Like NVRTC, this function prefers
// $PWD if $PWD names the same folder.
std::string working_directory();

}  // namespace kiln::guest
