// The other end of the Python hook, and of the drop-in's hook for the driver's cache.
// In wire messages, on one connection for each entry:
//   hook:  the tool, and why it cannot be served; or the tool, "", an EntryRequest::Mode, the key,
//          a name, whether it counts as a compile, and with STORE the entry
//   relay: the outputs, of which there are none but for a hit
//   hook:  after a miss with LEASE, the entry; or it closes the connection, which ends the lease
//   relay: no outputs, once it has stored that
// An entry is the microseconds that it took and its outputs: their number, then each name and
// bytes.
#pragma once

#include "client/relay/caller_entries.h"
#include "common/ipc/wire.h"

namespace kiln::cli {

// Throws wire::Broken if the process has gone.
void relay_entry(CallerEntries& entries, wire::Reader& request, int socket,
                 const std::stop_token& stop);

}  // namespace kiln::cli
