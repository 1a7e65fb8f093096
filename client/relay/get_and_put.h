// The relay's end of the `get`, `put` and `event` messages of client/guest/protocol.h.
#pragma once

#include "client/guest/protocol.h"
#include "client/relay/call.h"

namespace kiln::cli {

// `first` is the call's first message. Throws wire::Broken if the process has gone, or has sent a
// malformed message.
void serve_get_or_put(Call& call, const protocol::Message& first, int socket);

// Gives the call the outcome that an `event` says.
void take_event(Call& call, const protocol::Message& event);

}  // namespace kiln::cli
