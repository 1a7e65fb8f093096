// Block-sparse attention in fp16. The mask is in BSR form: block row r of the queries attends to
// the key blocks columns[row_starts[r]] to columns[row_starts[r + 1] - 1].
//
// q, k, v and out are [heads][n][64]. Launch with a grid of (ceil(n / Block), heads) and any block
// along x. Instantiate "bsr_attention<B>" and "&bsr_shared_bytes<B>" by name.
#include "attention_tiles.cuh"

constexpr int kHead = 64;

template <int Block>
__constant__ int bsr_shared_bytes = sizeof(ForwardTiles<Block, kHead>);

template <int Block>
__global__ void bsr_attention(const half* q, const half* k, const half* v, const int* row_starts,
                              const int* columns, half* out, int n, float scale) {
  static_assert(Block >= 16 && (Block & (Block - 1)) == 0,
                "the block size must be a power of two, at least 16");
  extern __shared__ __align__(16) char shared[];
  auto& tiles = *reinterpret_cast<ForwardTiles<Block, kHead>*>(shared);
  const size_t head = size_t(blockIdx.y) * n;
  const int first = blockIdx.x * Block;

  tiles.begin(q + (head + first) * kHead, n - first);
  for (int i = row_starts[blockIdx.x]; i < row_starts[blockIdx.x + 1]; ++i) {
    const int key = columns[i] * Block;
    tiles.attend(k + (head + key) * kHead, v + (head + key) * kHead, n - key, scale,
                 [](int, int) { return 0.0f; });
  }
  tiles.store(out + (head + first) * kHead, n - first);
}
