// Triangle attention around the starting node, in fp16. For each head and each row i:
//   out[i][j] = sum over m of softmax_m(scale * q[i][j] . k[i][m] + bias[j][m]) * v[i][m]
//
// q, k, v and out are [heads][n][n][HEAD], and bias is [heads][n][n].
// Launch both passes with a grid of (ceil(n / TILE), n, heads) and any block along x.
//
// HEAD is 32, 64 or 128. TILE is 64 (large) or 32 (small).
#include "attention_tiles.cuh"

static_assert(HEAD == 32 || HEAD == 64 || HEAD == 128, "the head size must be 32, 64 or 128");
static_assert(TILE == 32 || TILE == 64, "the tile must be 32 or 64");

// One tile of keys, which meets one tile of queries after another.
struct BackwardTiles {
  half q[TILE][HEAD], k[TILE][HEAD], v[TILE][HEAD], d_out[TILE][HEAD];
  float weights[TILE][TILE], d_scores[TILE][TILE];
  float d_k[TILE][HEAD], d_v[TILE][HEAD];
  float out_dot_d_out[TILE];
};

// For --smem @forward_shared_bytes, so that the host never works these out for itself.
extern "C" __constant__ const int forward_shared_bytes = sizeof(ForwardTiles<TILE, HEAD>);
extern "C" __constant__ const int backward_shared_bytes = sizeof(BackwardTiles);

extern __shared__ __align__(16) char shared[];

// The position of this block's row i among all [heads][n][n] vectors.
__device__ size_t row_start(int n) { return (size_t(blockIdx.z) * n + blockIdx.y) * n; }

// `log_sums` is [heads][n][n], and is what the backward pass needs of the softmax.
extern "C" __global__ void forward(const half* q, const half* k, const half* v, const float* bias,
                                   half* out, float* log_sums, int n, float scale) {
  auto& tiles = *reinterpret_cast<ForwardTiles<TILE, HEAD>*>(shared);
  const size_t start = row_start(n);
  const int first = blockIdx.x * TILE, queries = n - first;
  bias += (size_t(blockIdx.z) * n + first) * n;

  tiles.begin(q + (start + first) * HEAD, queries);
  for (int m = 0; m < n; m += TILE) {
    tiles.attend(k + (start + m) * HEAD, v + (start + m) * HEAD, n - m, scale,
                 [&](int row, int column) {
                   return row < queries ? bias[size_t(row) * n + m + column] : 0.0f;
                 });
  }
  tiles.store(out + (start + first) * HEAD, queries);
  for (int row = threadIdx.x; row < min(queries, TILE); row += blockDim.x) {
    log_sums[start + first + row] = tiles.largest[row] + logf(tiles.total[row]);
  }
}

// Gradients are fp32. `d_q` and `d_bias` are added to, so they must start as zeros.
extern "C" __global__ void backward(const half* q, const half* k, const half* v, const float* bias,
                                    const half* out, const float* log_sums, const half* d_out,
                                    float* d_q, float* d_k, float* d_v, float* d_bias, int n,
                                    float scale) {
  auto& tiles = *reinterpret_cast<BackwardTiles*>(shared);
  const size_t start = row_start(n);
  const int first = blockIdx.x * TILE, keys = min(n - first, TILE);

  load_tile(tiles.k, k + (start + first) * HEAD, keys);
  load_tile(tiles.v, v + (start + first) * HEAD, keys);
  for (int i = threadIdx.x; i < TILE * HEAD; i += blockDim.x) {
    tiles.d_k[i / HEAD][i % HEAD] = tiles.d_v[i / HEAD][i % HEAD] = 0;
  }
  for (int j = 0; j < n; j += TILE) {
    const int queries = min(n - j, TILE);
    load_tile(tiles.q, q + (start + j) * HEAD, queries);
    load_tile(tiles.d_out, d_out + (start + j) * HEAD, queries);
    for (int row = threadIdx.x; row < queries; row += blockDim.x) {
      using Vector = const half[HEAD];
      tiles.out_dot_d_out[row] = dot(reinterpret_cast<Vector*>(out)[start + j + row],
                                     reinterpret_cast<Vector*>(d_out)[start + j + row]);
    }
    __syncthreads();

    for (int i = threadIdx.x; i < TILE * TILE; i += blockDim.x) {
      const int row = i / TILE, column = i % TILE;
      float weight = 0, d_score = 0;
      if (row < queries && column < keys) {
        const size_t pair = (size_t(blockIdx.z) * n + j + row) * n + first + column;
        weight = expf(scale * dot(tiles.q[row], tiles.k[column]) + bias[pair] -
                      log_sums[start + j + row]);
        d_score = weight * (dot(tiles.d_out[row], tiles.v[column]) - tiles.out_dot_d_out[row]);
        atomicAdd(d_bias + pair, d_score);
      }
      tiles.weights[row][column] = weight;
      tiles.d_scores[row][column] = d_score * scale;
    }
    __syncthreads();

    for (int i = threadIdx.x; i < TILE * HEAD; i += blockDim.x) {
      const int own = i / HEAD, d = i % HEAD;
      float query_gradient = 0;
#pragma unroll 2
      for (int other = 0; other < TILE; ++other) {
        tiles.d_v[own][d] += tiles.weights[other][own] * float(tiles.d_out[other][d]);
        tiles.d_k[own][d] += tiles.d_scores[other][own] * float(tiles.q[other][d]);
        query_gradient += tiles.d_scores[own][other] * float(tiles.k[other][d]);
      }
      if (own < queries) atomicAdd(d_q + (start + j) * HEAD + i, query_gradient);
    }
    __syncthreads();
  }
  for (int i = threadIdx.x; i < keys * HEAD; i += blockDim.x) {
    d_k[(start + first) * HEAD + i] = tiles.d_k[i / HEAD][i % HEAD];
    d_v[(start + first) * HEAD + i] = tiles.d_v[i / HEAD][i % HEAD];
  }
}
