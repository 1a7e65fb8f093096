// The relay's end of the `get`, `put` and `event` messages of client/guest/protocol.h.
#pragma once

#include "client/guest/protocol.h"
#include "client/relay/call.h"

namespace kiln::cli {

// Serves a call whose first message, `first`, is a `get` or a `put`. Throws wire::Broken if the
// process has gone, or has sent a malformed message.
void serve_get_or_put(Call& call, const protocol::Message& first, int socket);

// Sets the call's outcome from an `event` message.
void take_event(Call& call, const protocol::Message& event);

}  // namespace kiln::cli
