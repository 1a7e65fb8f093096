// Kernels that differ from one GPU to another.
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 0
#endif

extern "C" {

__global__ void tile(int* out) {
  __shared__ volatile int fixed[256];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x % 256] = 1;
  *out = fixed[1] + dynamic[0];
}

__global__ void staged(int* out) {
  __shared__ volatile int stage[__CUDA_ARCH__ == 900 ? 256 : 8192];
  stage[threadIdx.x] = 1;
  *out = stage[0];
}

__global__ void hopper_stub(int* out) {
#if __CUDA_ARCH__ == 900
  *out = 1;
#else
  __trap();
#endif
}

__global__ void hopper_only(int* out) {
  if (__CUDA_ARCH__ == 900) *out = 1;
}

__global__ void not_on_hopper(int* out) {
  if (__CUDA_ARCH__ != 900) *out = 1;
}

#if __CUDA_ARCH__ == 900
__global__ void absent(int* out) { *out = 1; }
#endif

}  // extern "C"

namespace cub {
__global__ void __launch_bounds__(__CUDA_ARCH__ == 900 ? 384 : 256) sweep(int* out) { *out = 1; }
}  // namespace cub
