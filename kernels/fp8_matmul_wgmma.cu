// The Hopper variant of fp8_matmul.cuh. It compiles for sm_90a alone.
#include "fp8_matmul.cuh"

// The address, the step along k and the step along rows, each in units of 16 bytes. No swizzle.
__device__ uint64_t descriptor_of(const uint8_t* tile) {
  const uint64_t address = __cvta_generic_to_shared(tile) & 0x3FFFF;
  return address / 16 | uint64_t{kCoreBytes / 16} << 16 | uint64_t{kRowGroupBytes / 16} << 32;
}

#define FOUR(values) "+f"(values[0]), "+f"(values[1]), "+f"(values[2]), "+f"(values[3])

__device__ void multiply_tiles(const uint8_t* a, const uint8_t* b, Fragment& product) {
  // wgmma reads through the asynchronous proxy, which must first see every thread's stores.
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  asm volatile(
      "wgmma.fence.sync.aligned;\n"
      "wgmma.mma_async.sync.aligned.m64n32k32.f32.e4m3.e4m3 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1;\n"
      "wgmma.commit_group.sync.aligned;\n"
      "wgmma.wait_group.sync.aligned 0;"
      : FOUR(product[0]), FOUR(product[1]), FOUR(product[2]), FOUR(product[3])
      : "l"(descriptor_of(a)), "l"(descriptor_of(b))
      : "memory");
}
