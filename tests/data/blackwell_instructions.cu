// Uses each instruction of compute capability 10.0 that `kiln run --as` spells out for older GPUs.
// From the numbers 0 to 15, it makes 0 1 2 3 4 5 6 7 and 5 7 -1 1 14 0 12 13.
extern "C" __global__ void blackwell(float* p) {
  asm volatile(R"({
    .reg .f32 v<8>; .reg .b64 a, b, c; .reg .pred never;
    setp.eq.u64 never, %0, 0;
    ld.global.v8.f32 { v0, v1, v2, v3, v4, v5, v6, v7 }, [ %0 + 32 ];
    max.f32 v4, v4, v6, v5; min.NaN.f32 v5, v0, 0f00000000, v1;
    @never max.f32 v4, v7, v7, v7;
    ld.global.v2.b64 {a, b}, [%0];
    add.f32x2 c, a, b; mul.rn.f32x2 b, b, a;
    @never sub.f32x2 c, a, a;
    mov.b64 b, {0f40400000, 0f40400000}; add.rn.f32x2 c, c, b; mov.b64 {v0, v1}, c;
    mov.b64 b, {0f40000000, 0f40000000}; mov.b64 c, {0f3F800000, 0f3F800000};
    fma.rn.f32x2 a, a, b, c; sub.f32x2 a, a, b; mov.b64 {v2, v3}, a;
    ld.global.v2.f32 {v6, v7}, [%0+48];
    @!never st.global.L2::evict_last.v8.f32 [%0+32], {v0, v1, v2, v3, v4, v5, v6, v7};
  })" ::"l"(p)
               : "memory");
}

// From the numbers 0 to 3, it makes -1 9 2 3.
extern "C" __global__ void mixed(float* p) {
  asm volatile(R"({
    .reg .f32 v<4>; .reg .b16 h<2>; .reg .b32 pair;
    ld.global.v4.f32 {v0, v1, v2, v3}, [%0];
    cvt.rn.bf16.f32 h0, v2; cvt.rn.f16.f32 h1, v3;
    sub.rn.f32.bf16 v1, h0, v3; fma.rn.f32.f16 v0, h1, h1, v0;
    st.global.v2.f32 [%0], {v1, v0};
  })" ::"l"(p)
               : "memory");
}
