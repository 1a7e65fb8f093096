"""Sources for the tests of linking, and binaries of every kind made from them."""

from pathlib import Path

from harness import run, write

KERNEL = """
__device__ float op(float);
extern "C" __global__ void apply(float* x) {
  __shared__ float staged[256];
  staged[threadIdx.x] = op(x[threadIdx.x]);
  __syncthreads();
  x[threadIdx.x] = staged[255 - threadIdx.x];
}"""
LAUNCHES_ON_DEVICE = """
__global__ void child(int* p) { p[threadIdx.x] = threadIdx.x; }
extern "C" __global__ void parent(int* p) { child<<<1, 32>>>(p); }"""
# With KERNEL's, it is more than 48 KiB.
GREEDY_OPERATOR = """
__device__ float op(float x) {
  __shared__ volatile float table[12200];
  table[threadIdx.x] = x;
  return table[int(x)];
}"""


def operator(factor):
    return f"__device__ float op(float x) {{ return x * {factor} + 1; }}"


def make_binaries(daemon, name, source, *flags, target="sm_80", kinds=("cubin", "ptx", "ltoir")):
    """NAME.KIND for each kind, as relocatable code."""
    write(f"{name}.cu", source)
    for kind in kinds:
        emit = ["--option=-rdc=true", "--emit", kind, "-o", f"{name}.{kind}"]
        daemon.result(f"{name}.cu", *emit, *flags, target=target)


def make_object_and_archive(name):
    """From NAME.fatbin, laid out as by `nvcc -dc`."""
    sections = f"""
      .section __nv_module_id, "a"
      .asciz "__NV_MODULE_ID_{name}"
      .section __nv_relfatbin, "a"
      .balign 8
      .incbin "{Path(name).absolute()}.fatbin"
      .section .nvFatBinSegment, "aw"
      .long 0x466243b1, 1
      .quad 0, 0
    """
    run("cc", "-c", write(f"{name}.s", sections), "-o", f"{name}.o")
    run("ar", "rcs", f"{name}.a", f"{name}.o")
