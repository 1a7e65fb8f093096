// A histogram with as many bins in shared memory as the GPU has room for. Launch it with
// --smem max and 256 threads: it has 1 KiB static, and uses all the dynamic memory that it gets.
//
// Values past the shared bins go straight to `counts`, and `spilled` is how many did.
#include <stdint.h>

constexpr int kThreads = 256;

extern "C" __global__ void __launch_bounds__(kThreads)
    histogram(const uint32_t* values, int count, uint32_t* counts, uint32_t bins,
              uint32_t* spilled) {
  __shared__ uint32_t spilled_by[kThreads];
  extern __shared__ uint32_t local_counts[];
  uint32_t dynamic_bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(dynamic_bytes));
  const uint32_t local_bins = min(bins, dynamic_bytes / 4);

  for (uint32_t bin = threadIdx.x; bin < local_bins; bin += blockDim.x) local_counts[bin] = 0;
  spilled_by[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const uint32_t bin = values[i];
    if (bin < local_bins) {
      atomicAdd(local_counts + bin, 1);
    } else if (bin < bins) {
      atomicAdd(counts + bin, 1);
      ++spilled_by[threadIdx.x];
    }
  }
  __syncthreads();
  for (uint32_t bin = threadIdx.x; bin < local_bins; bin += blockDim.x)
    atomicAdd(counts + bin, local_counts[bin]);
  if (threadIdx.x == 0) {
    uint32_t total = 0;
    for (uint32_t thread = 0; thread < blockDim.x; ++thread) total += spilled_by[thread];
    atomicAdd(spilled, total);
  }
}
