"""workloads.py FILE GROUP: runs a group of ordinary workloads, and saves their results.

It knows nothing of Kiln. The results are by name, as lists of tensors on the CPU.
"""

import sys

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import flex_attention


def random(*shape, dtype=torch.float32):
    """The same on every GPU, whereas the GPU's own generator depends on the number of SMs."""
    return torch.randn(*shape).to("cuda", dtype)


def gemm(dtype):
    return lambda: [random(1024, 768, dtype=dtype) @ random(768, 512, dtype=dtype)]


def batched_gemm():
    return [torch.bmm(*(random(16, 256, 256, dtype=torch.bfloat16) for _ in range(2)))]


def int8_gemm():
    return [torch._int_mm(*((random(256, 256) * 9).to(torch.int8) for _ in range(2)))]


def step(model, *inputs, run=None):
    model.cuda()
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    with torch.autocast("cuda", torch.bfloat16):
        output = (model if run is None else run)(*inputs)
    (output * random(*output.shape)).mean().backward()
    optimiser.step()
    return [output, next(model.parameters()).grad]


def cnn():
    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.GELU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(32, 32, 3, groups=32), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return step(nn.Sequential(*layers, nn.Linear(32, 10)), random(16, 3, 64, 64))


def lstm():
    return [nn.LSTM(64, 128, 2).cuda()(random(32, 8, 64))[0]]


def encoder():
    layer = nn.TransformerEncoderLayer(256, 4, 512, dropout=0, batch_first=True)
    return nn.TransformerEncoder(layer, 2), random(4, 256, 256)


def attention(backend, head_size=64):
    def run():
        inputs = [random(2, 4, 512, head_size, dtype=torch.float16) for _ in range(3)]
        inputs[0].requires_grad_()
        with sdpa_kernel(backend):
            output = F.scaled_dot_product_attention(*inputs, is_causal=True)
        output.backward(random(*output.shape, dtype=output.dtype))
        return [output, inputs[0].grad]

    return run


def sorting():
    x = random(1 << 20)
    integers = (x * 100).int()
    return [x.sort().values, x.topk(50).values, integers.cumsum(0), integers.unique(), x.nonzero()]


def norms():
    x = random(64, 30000)
    return [x.softmax(1), F.layer_norm(x, [30000]), x.var(0), x.log_softmax(1)]


def solvers():
    x = random(256, 256)
    return [torch.fft.rfft2(x).abs(), torch.linalg.cholesky(x @ x.T + 256 * torch.eye(256).cuda())]


def jiterator():
    return [torch.special.i1e(random(4096)), torch.special.erfcx(random(4096).abs())]


def cuda_graph():
    x, graph = random(512, 512), torch.cuda.CUDAGraph()
    (x @ x).relu()
    with torch.cuda.graph(graph):
        y = (x @ x).relu().sum(0)
    graph.replay()
    return [y]


def compiled_step():
    model, x = encoder()
    return step(model, x, run=torch.compile(model))


def compiled_with_tuning():
    product = torch.compile(lambda a, b: (a @ b).relu().softmax(1), mode="max-autotune")
    return [product(*(random(512, 512, dtype=torch.float16) / 8 for _ in range(2)))]


def compiled_flex_attention():
    inputs = (random(2, 4, 512, 64, dtype=torch.bfloat16) for _ in range(3))
    return [torch.compile(flex_attention)(*inputs)]


# The last configuration needs more shared memory than a smaller GPU has.
@triton.autotune(
    [
        triton.Config({"TILE": tile, "DEPTH": depth}, num_stages=stages, num_warps=8)
        for tile, depth, stages in [(64, 32, 2), (128, 32, 3), (128, 64, 2), (128, 128, 3)]
    ],
    key=["n"],
)
@triton.jit
def matmul(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * n + inner[None, :])
        total += tl.dot(left, tl.load(b + inner[:, None] * n + columns))
    tl.store(c + rows * n + columns, total)


def triton_tuning():
    a, b = (random(1024, 1024, dtype=torch.float16) for _ in range(2))
    c = torch.empty(1024, 1024, device="cuda")
    matmul[lambda chosen: (1024 // chosen["TILE"],) * 2](a, b, c, 1024)
    return [c]


def with_cupy(work):
    def run():
        import cupy

        return [torch.from_dlpack(each) for each in work(cupy, cupy.asarray(random(512, 512)))]

    return run


def cupy_filter(_, x):
    from cupyx.scipy import ndimage

    return [ndimage.gaussian_filter(x, 2)]


GROUPS = {
    "eager": {
        **{f"gemm {dtype}": gemm(dtype) for dtype in (torch.half, torch.bfloat16, torch.float)},
        **{each.__name__: each for each in (batched_gemm, int8_gemm, cnn, lstm, sorting, norms)},
        **{each.__name__: each for each in (solvers, jiterator, cuda_graph)},
        "transformer": lambda: step(*encoder()),
        "flash attention": attention(SDPBackend.FLASH_ATTENTION),
        "flash attention at 256": attention(SDPBackend.FLASH_ATTENTION, 256),
        "efficient attention": attention(SDPBackend.EFFICIENT_ATTENTION, 128),
        "cudnn attention": attention(SDPBackend.CUDNN_ATTENTION),
        "math attention": attention(SDPBackend.MATH),
    },
    "compiled": {each.__name__: each for each in (compiled_step, compiled_flex_attention)},
    "tuned": {each.__name__: each for each in (compiled_with_tuning, triton_tuning)},
    "cupy": {
        "cupy arithmetic": with_cupy(lambda cupy, x: [cupy.tanh(x @ x) + x.sum(axis=0)]),
        "cupy sorting": with_cupy(lambda cupy, x: [cupy.sort(x.ravel()), x.cumsum(), x.max()]),
        "cupy filter": with_cupy(cupy_filter),
    },
}

if __name__ == "__main__":
    results = {}
    for name, workload in GROUPS[sys.argv[2]].items():
        print(name, flush=True)
        torch.manual_seed(0)
        results[name] = [each.detach().cpu().double() for each in workload()]
    torch.save(results, sys.argv[1])
