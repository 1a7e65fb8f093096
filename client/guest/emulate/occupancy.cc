#include "client/guest/emulate/occupancy.h"

#include <climits>

#include "client/guest/drop_in/fork_safety.h"
#include "client/guest/emulate/attributes.h"
#include "client/guest/emulate/device.h"

namespace kiln::emulating {
namespace {

// How many blocks an SM of the named GPU holds, or INT_MAX if that is not known.
int named_blocks_per_sm(void* handle, int threads, size_t shared_bytes) {
  const std::shared_ptr<Kernel> kernel = kernel_of(handle);
  if (!kernel) return INT_MAX;
  auto lock = dropin::lock_tables();
  const auto known = kernel->blocks_per_sm.find({threads, shared_bytes});
  if (known != kernel->blocks_per_sm.end()) return known->second;
  lock.unlock();
  describe(*kernel);
  Message question = kernel->fields().add("threads", threads);
  question.add("shared_bytes", static_cast<int64_t>(shared_bytes));
  const Message reply = guest::ask_emulator("occupancy", std::move(question));
  const int blocks = reply.has("blocks") ? static_cast<int>(reply.number("blocks")) : INT_MAX;
  lock.lock();
  return kernel->blocks_per_sm[{threads, shared_bytes}] = blocks;
}

int blocks_per_sm_on_both(void* handle, int threads, size_t shared_bytes) {
  int real = 0;
  call_real("cuOccupancyMaxActiveBlocksPerMultiprocessor", &real, handle, threads, shared_bytes);
  return std::min(real, named_blocks_per_sm(handle, threads, shared_bytes));
}

uint32_t volume(const guest::Shape& shape) { return shape[0] * shape[1] * shape[2]; }

}  // namespace

int max_active_blocks(const Call& call, int* blocks, void* handle, int threads,
                      size_t shared_bytes) {
  const int result = call();
  if (result == 0) *blocks = std::min(*blocks, named_blocks_per_sm(handle, threads, shared_bytes));
  return result;
}

int max_potential_block_size(const Call& call, int* grid, const int* threads, void* handle,
                             size_t (*shared_bytes_for)(int), size_t shared_bytes, int limit) {
  constexpr size_t kLimitIndex = 5;
  const std::shared_ptr<Kernel> kernel = kernel_of(handle);
  if (!kernel) return call();
  const int named_limit = named_attribute(*kernel, kMaxThreadsPerBlock).value_or(limit);
  const int result =
      call.with(kLimitIndex, limit == 0 ? named_limit : std::min(limit, named_limit))();
  if (result != 0 || *threads == 0) return result;
  if (shared_bytes_for != nullptr) shared_bytes = shared_bytes_for(*threads);
  *grid = blocks_per_sm_on_both(handle, *threads, shared_bytes) * shown_sm_count();
  return result;
}

int available_dynamic_shared_memory(const Call& call, size_t* bytes, void* handle, int blocks) {
  constexpr int kSharedBytesPerSm = 81;
  constexpr int kReservedSharedBytes = 111;
  constexpr int kGranule = 256;
  const int result = call();
  const std::shared_ptr<Kernel> kernel = kernel_of(handle);
  if (result != 0 || !kernel || blocks <= 0) return result;
  const int share = shown_attribute(kSharedBytesPerSm).value_or(0) / blocks / kGranule * kGranule;
  const int taken = shown_attribute(kReservedSharedBytes).value_or(0) +
                    named_attribute(*kernel, kStaticSharedBytes).value_or(0);
  *bytes = std::min<size_t>(*bytes, std::max(0, share - taken));
  return result;
}

int max_potential_cluster_size(const Call& call, int* size) {
  const int result = call();
  if (result != 0) return result;
  const Message reply = guest::ask_emulator("cluster_size", {});
  if (reply.has("blocks")) *size = std::min(*size, static_cast<int>(reply.number("blocks")));
  return result;
}

int max_active_clusters(const Call& call, int* clusters, void* handle,
                        const guest::LaunchConfig* config) {
  const int result = call();
  if (result != 0) return result;
  const guest::Launch launch = guest::Launch::of(*config);
  const int64_t blocks =
      int64_t{shown_sm_count()} *
      named_blocks_per_sm(handle, static_cast<int>(volume(launch.block)), launch.shared_bytes);
  const int64_t named = blocks / std::max(1U, volume(launch.cluster));
  *clusters = static_cast<int>(std::min<int64_t>(*clusters, named));
  return result;
}

}  // namespace kiln::emulating
