// The portable variant of fp8_matmul.cuh, for sm_89 and everything later.
#include "fp8_matmul.cuh"

__device__ uint32_t four_at(const uint8_t* tile, int row, int l) {
  return *reinterpret_cast<const uint32_t*>(tile + tile_offset(row, l));
}

__device__ void multiply_tiles(const uint8_t* a, const uint8_t* b, Fragment& product) {
  const int lane = threadIdx.x % 32, row = threadIdx.x / 32 * 16 + lane / 4, l = lane % 4 * 4;
#pragma unroll
  for (int part = 0; part < kTileN / 8; ++part) {
    float(&d)[4] = product[part];
    const int column = part * 8 + lane / 4;
    asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(four_at(a, row, l)), "r"(four_at(a, row + 8, l)), "r"(four_at(a, row, l + 16)),
          "r"(four_at(a, row + 8, l + 16)), "r"(four_at(b, column, l)),
          "r"(four_at(b, column, l + 16)));
  }
}
