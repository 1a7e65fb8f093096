// Identifies the user at the other end of a Unix socket. gRPC tells a handler nothing of a
// connection but its peer's address, and the peers of a Unix socket have none. So kilnd overrides
// getpeername, through which gRPC learns that address, and names each such peer after its uid and
// its connection. A name that a peer chose for itself is never shown.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

namespace kiln {

// Returns the uid in `peer`, which is a peer's address as gRPC reports it. Returns nothing unless
// the peer is connected through a Unix socket.
std::optional<uid_t> uid_of_peer(std::string_view peer);

}  // namespace kiln
