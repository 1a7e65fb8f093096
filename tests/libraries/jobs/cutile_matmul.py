"""Compiles a cuTile product of matrices for sm_90. It needs no GPU."""

import cuda.tile as ct
from cuda.tile import compilation
from measure import cpu_seconds, report

started = cpu_seconds()


@ct.kernel
def matmul(a, b, c):
    total = ct.zeros((64, 64), dtype=ct.float32)
    for k in range(ct.num_tiles(a, 1, (64, 32))):
        left, right = ct.load(a, (ct.bid(0), k), (64, 32)), ct.load(b, (k, ct.bid(1)), (32, 64))
        total = ct.mma(left, right, total)
    ct.store(c, (ct.bid(0), ct.bid(1)), total.astype(ct.float16))


matrix = compilation.ArrayConstraint(
    ct.float16,
    2,
    index_dtype=ct.int32,
    stride_lower_bound_incl=0,
    alias_groups=(),
    may_alias_internally=False,
)
convention = compilation.CallingConvention.cutile_python_v1()
signature = compilation.KernelSignature([matrix] * 3, convention)
compilation.export_kernel(matmul, [signature], "k.cubin", gpu_code="sm_90", output_format="cubin")
report(started, "k.cubin")
