// An FP8 matmul with a scale for each row of either operand, to bf16:
//   out[i][j] = a_scales[i] * b_scales[j] * sum over l of a[i][l] * b[j][l]
//
// a is [m][k] and b is [n][k], in e4m3. Launch with a grid of (ceil(n / 32), ceil(m / 64)) and
// 128 threads. Each variant defines multiply_tiles.
#pragma once

#include <cuda_bf16.h>
#include <stdint.h>

constexpr int kTileM = 64, kTileN = 32, kTileK = 32, kThreads = 128;

// Tiles are stored as wgmma reads them: in cores of 8 rows by 16 bytes, first along k.
constexpr int kCoreBytes = 128, kRowGroupBytes = 256;

__device__ inline int tile_offset(int row, int l) {
  return row / 8 * kRowGroupBytes + l / 16 * kCoreBytes + row % 8 * 16 + l % 16;
}

// A warp has 16 rows. Of them, a lane has rows lane / 4 and lane / 4 + 8, and of every 8 columns
// the pair at 2 * (lane % 4). Both instructions lay their results out so.
using Fragment = float[kTileN / 8][4];

// Sets `product` to this thread's part of a times b transposed.
__device__ void multiply_tiles(const uint8_t* a, const uint8_t* b, Fragment& product);

template <int Rows>
__device__ void load_operand(uint8_t* tile, const uint8_t* matrix, int first_row, int rows,
                             int first_l, int k) {
  for (int i = threadIdx.x; i < Rows * kTileK; i += kThreads) {
    const int row = first_row + i / kTileK, l = first_l + i % kTileK;
    tile[tile_offset(i / kTileK, i % kTileK)] =
        row < rows && l < k ? matrix[size_t(row) * k + l] : 0;
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    fp8_matmul(const uint8_t* a, const uint8_t* b, const float* a_scales, const float* b_scales,
               __nv_bfloat16* out, int m, int n, int k) {
  __shared__ __align__(128) uint8_t a_tile[kTileM * kTileK], b_tile[kTileN * kTileK];
  Fragment sums = {};
  for (int l = 0; l < k; l += kTileK) {
    load_operand<kTileM>(a_tile, a, blockIdx.y * kTileM, m, l, k);
    load_operand<kTileN>(b_tile, b, blockIdx.x * kTileN, n, l, k);
    __syncthreads();
    // Tensor cores add FP8 products with few bits, so the long sum is kept here, in fp32.
    Fragment product = {};
    multiply_tiles(a_tile, b_tile, product);
    for (int i = 0; i < kTileN / 2; ++i) sums[i / 4][i % 4] += product[i / 4][i % 4];
    __syncthreads();
  }
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  for (int i = 0; i < kTileN / 2; ++i) {
    const int row = blockIdx.y * kTileM + warp * 16 + lane / 4 + i % 4 / 2 * 8;
    const int column = blockIdx.x * kTileN + i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (row < m && column < n)
      out[size_t(row) * n + column] = sums[i / 4][i % 4] * a_scales[row] * b_scales[column];
  }
}
