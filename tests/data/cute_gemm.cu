// C = ALPHA * A * B transposed, in 128 x 128 tiles, with CuTe. It needs -default-device.
#include <cute/tensor.hpp>

extern "C" __global__ void gemm(const cute::half_t* a, const cute::half_t* b, float* c, int m, int n, int k) {
  using namespace cute;
  const auto tile = Shape<_128, _128, _32>{};
  const auto place = make_coord(blockIdx.x, blockIdx.y, _);
  const auto matrix = [](auto* data, int rows, int columns) {
    return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), make_stride(columns, _1{}));
  };
  auto a_tiles = local_tile(matrix(a, m, k), tile, place, Step<_1, X, _1>{});
  auto b_tiles = local_tile(matrix(b, n, k), tile, place, Step<X, _1, _1>{});
  auto c_tile = local_tile(matrix(c, m, n), tile, place, Step<_1, _1, X>{});

  auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2, _2>>{});
  auto own = mma.get_slice(threadIdx.x);
  auto sums = own.partition_fragment_C(c_tile);
  auto a_part = own.partition_fragment_A(a_tiles(_, _, 0));
  auto b_part = own.partition_fragment_B(b_tiles(_, _, 0));
  clear(sums);
  for (int step = 0; step < size<2>(a_tiles); ++step) {
    copy(own.partition_A(a_tiles(_, _, step)), a_part);
    copy(own.partition_B(b_tiles(_, _, step)), b_part);
    cute::gemm(mma, a_part, b_part, sums);
  }
  axpby(float(ALPHA), sums, 0.0f, own.partition_C(c_tile));
}
