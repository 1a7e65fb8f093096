"""Compiles a TileLang product of matrices for sm_90a. It needs no GPU."""

from pathlib import Path

import tilelang
import tilelang.language as T
from measure import cpu_seconds, report

started = cpu_seconds()
Matrix = T.Tensor((256, 256), "float16")


@T.prim_func
def gemm(a: Matrix, b: Matrix, c: Matrix):
    with T.Kernel(4, 4, threads=128) as (column, row):
        left, right = T.alloc_shared((64, 32), "float16"), T.alloc_shared((32, 64), "float16")
        total = T.alloc_fragment((64, 64), "float32")
        T.clear(total)
        for k in T.Pipelined(8, num_stages=2):
            T.copy(a[row * 64, k * 32], left)
            T.copy(b[k * 32, column * 64], right)
            T.gemm(left, right, total)
        T.copy(total, c[row * 64, column * 64])


tilelang.compile(gemm, target={"kind": "cuda", "arch": "sm_90a"})
report(started, *Path.home().glob(".tilelang/**/*.cubin"))
