// Answers the driver's calls that launch a kernel, or that put a launch into a graph.
#pragma once

#include "client/guest/driver_api.h"
#include "client/guest/emulate/call.h"

namespace kiln::emulating {

int launch_kernel(const Call& call, void* handle, uint32_t grid_x, uint32_t grid_y, uint32_t grid_z,
                  uint32_t block_x, uint32_t block_y, uint32_t block_z, uint32_t shared_bytes);
int launch_kernel_ex(const Call& call, const guest::LaunchConfig* config, void* handle);

// These handle a call that sets a graph node's parameters. The argument at `index` points to a
// CUDA_KERNEL_NODE_PARAMS for `set_kernel_node`. For `set_any_node` it points to a
// CUgraphNodeParams, which may describe a kernel node.
int set_kernel_node(const Call& call, size_t index);
int set_any_node(const Call& call, size_t index);
template <size_t Index>
int kernel_node_at(const Call& call) {
  return set_kernel_node(call, Index);
}
template <size_t Index>
int any_node_at(const Call& call) {
  return set_any_node(call, Index);
}

int kernel_node_set_attribute(const Call& call, void* node, int id, const uint32_t* value);

}  // namespace kiln::emulating
