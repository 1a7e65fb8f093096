// The relay's side of one nvcc process. client/tools/nvcc/protocol.h has what they say.
#pragma once

#include "client/relay/caller_entries.h"
#include "common/ipc/wire.h"

namespace kiln::cli {

// Throws wire::Broken if the process has gone.
void serve_nvcc(CallerEntries& entries, wire::Reader& request, int socket,
                const std::stop_token& stop);

}  // namespace kiln::cli
