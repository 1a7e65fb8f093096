// A guest library's way to the relay of `kiln run`.
#pragma once

#include <functional>

#include "client/guest/protocol.h"

namespace kiln::guest {

using protocol::Message;

// Whether `kiln run` serves this tool.
bool is_served(std::string_view tool);

// Empty unless the program runs under --as.
std::string_view emulated_gpu_name();

// Returns the reply of --as, which is empty if the relay has gone.
Message ask_emulator(const char* question, Message fields);

// The first message of a call.
Message request(const char* type, const char* tool);

// Calls `talk` with a new connection, and returns the connection. If the relay has gone, it prints
// one line for the whole process, and returns a closed descriptor.
Fd with_relay(const char* label, const std::function<void(int)>& talk);

// Empty if the folder is gone. As NVRTC does, this prefers $PWD where that names the same folder.
std::string working_directory();

}  // namespace kiln::guest
