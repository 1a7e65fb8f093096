// gRPC tells a handler nothing of a connection but its peer's address, and the peers of a Unix
// socket have none. So kilnd defines getpeername, through which gRPC learns that address, and names
// each such peer after its uid and its connection. A name that a peer chose for itself is never
// shown.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

namespace kiln {

// `peer` is as gRPC gives it. Nothing unless it is a peer of a Unix socket.
std::optional<uid_t> uid_of_peer(std::string_view peer);

}  // namespace kiln
