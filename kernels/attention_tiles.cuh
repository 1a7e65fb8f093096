// Attention over square tiles in shared memory, with a running softmax. Correct, not tuned.
// Every thread of the block must call each function.
#pragma once

#include <cuda_fp16.h>
#include <math.h>

// Copies up to Tile rows, and fills the rest with zeros.
template <int Tile, int Head>
__device__ void load_tile(half (&tile)[Tile][Head], const half* rows, int count) {
  for (int i = threadIdx.x; i < Tile * Head; i += blockDim.x) {
    tile[i / Head][i % Head] = i / Head < count ? rows[i] : half(0.0f);
  }
}

template <int Head>
__device__ float dot(const half (&a)[Head], const half (&b)[Head]) {
  float sum = 0;
#pragma unroll 2
  for (int d = 0; d < Head; ++d) sum += float(a[d]) * float(b[d]);
  return sum;
}

// One tile of queries, which meets one tile of keys after another.
template <int Tile, int Head>
struct ForwardTiles {
  half q[Tile][Head], k[Tile][Head], v[Tile][Head];
  float weights[Tile][Tile];
  float out[Tile][Head];
  float largest[Tile], total[Tile], rescale[Tile];

  __device__ void begin(const half* queries, int count) {
    load_tile(q, queries, count);
    for (int i = threadIdx.x; i < Tile * Head; i += blockDim.x) out[i / Head][i % Head] = 0;
    for (int row = threadIdx.x; row < Tile; row += blockDim.x) {
      largest[row] = -INFINITY;
      total[row] = 0;
    }
    __syncthreads();
  }

  // `bias(row, column)` is added to each score.
  template <class Bias>
  __device__ void attend(const half* keys, const half* values, int count, float scale, Bias bias) {
    load_tile(k, keys, count);
    load_tile(v, values, count);
    __syncthreads();
    for (int i = threadIdx.x; i < Tile * Tile; i += blockDim.x) {
      const int row = i / Tile, column = i % Tile;
      weights[row][column] =
          column < count ? scale * dot(q[row], k[column]) + bias(row, column) : -INFINITY;
    }
    __syncthreads();
    for (int row = threadIdx.x; row < Tile; row += blockDim.x) update_softmax(row);
    __syncthreads();
    for (int i = threadIdx.x; i < Tile * Head; i += blockDim.x) {
      const int row = i / Head, d = i % Head;
      float sum = out[row][d] * rescale[row];
#pragma unroll 2
      for (int column = 0; column < Tile; ++column)
        sum += weights[row][column] * float(v[column][d]);
      out[row][d] = sum;
    }
    __syncthreads();
  }

  // A row that met no key is zero.
  __device__ void store(half* rows, int count) const {
    for (int i = threadIdx.x; i < min(count, Tile) * Head; i += blockDim.x) {
      const int row = i / Head;
      rows[i] = total[row] > 0 ? out[row][i % Head] / total[row] : 0.0f;
    }
  }

 private:
  __device__ void update_softmax(int row) {
    float most = largest[row];
#pragma unroll 2
    for (int column = 0; column < Tile; ++column) most = fmaxf(most, weights[row][column]);
    // While every score is masked, there is nothing to subtract.
    const float shift = most == -INFINITY ? 0.0f : most;
    rescale[row] = expf(largest[row] - shift);
    float sum = total[row] * rescale[row];
#pragma unroll 2
    for (int column = 0; column < Tile; ++column) {
      sum += weights[row][column] = expf(weights[row][column] - shift);
    }
    largest[row] = most;
    total[row] = sum;
  }
};
