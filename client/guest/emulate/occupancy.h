// Answers the driver's occupancy queries. Programs size their grids by the answers, and may need
// all blocks to be resident. So each answer is the lower of the named GPU's and the real GPU's.
#pragma once

#include "client/guest/driver_api.h"
#include "client/guest/emulate/call.h"

namespace kiln::emulating {

int max_active_blocks(const Call& call, int* blocks, void* handle, int threads,
                      size_t shared_bytes);
int max_potential_block_size(const Call& call, int* grid, const int* threads, void* handle,
                             size_t (*shared_bytes_for)(int), size_t shared_bytes, int limit);
int available_dynamic_shared_memory(const Call& call, size_t* bytes, void* handle, int blocks);
int max_potential_cluster_size(const Call& call, int* size);
int max_active_clusters(const Call& call, int* clusters, void* handle,
                        const guest::LaunchConfig* config);

}  // namespace kiln::emulating
