"""A tune of matmul and of attention over 44 configurations, with no knowledge of this project.

usage: sweep.py [--check]. Needs a GPU. Prints a checksum of all cubins, the seconds that the tunes
took, imports left out, and the chosen configurations. --check then times each configuration again,
at length, and prints those timings as JSON.
"""

import hashlib
import itertools
import json
import re
import sys
import time

import torch
import triton
import triton.language as tl

MATMULS = [
    triton.Config({"BM": m, "BN": n, "BK": k}, num_warps=warps, num_stages=stages)
    for (m, n, warps), k, stages in itertools.product(
        [(64, 64, 4), (64, 128, 4), (128, 64, 4), (128, 128, 4), (128, 128, 8), (128, 256, 8)],
        [32, 64],
        [3, 4],
    )
]
ATTENTIONS = [
    triton.Config({"BQ": queries, "BK": keys}, num_warps=warps, num_stages=stages)
    for (queries, warps), keys, stages in itertools.product(
        [(64, 4), (128, 4), (128, 8)], [32, 64, 128], [2, 3]
    )
] + [triton.Config({"BQ": 128, "BK": keys}, num_warps=8, num_stages=4) for keys in (32, 64)]


@triton.autotune(MATMULS, key=["M", "N", "K"])
@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        inner = start + tl.arange(0, BK)
        left = tl.load(a + rows * K + inner[None, :], (rows < M) & (inner[None, :] < K), 0.0)
        right = tl.load(b + inner[:, None] * N + columns, (inner[:, None] < K) & (columns < N), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


@triton.jit
def attend(query, k, v, rows, state, span, HEAD: tl.constexpr, BK: tl.constexpr, MASK: tl.constexpr):
    peak, mass, total = state
    for start in range(span[0], span[1], BK):
        keys = start + tl.arange(0, BK)
        at = keys[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
        scores = tl.dot(query, tl.trans(tl.load(k + at))) * HEAD**-0.5
        if MASK:
            scores = tl.where(keys[None, :] <= rows[:, None], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        mass = mass * fade + tl.sum(weights, 1)
        total = tl.dot(weights.to(query.dtype), tl.load(v + at), total * fade[:, None])
        peak = higher
    return peak, mass, total


@triton.autotune(ATTENTIONS, key=["length", "HEAD"])
@triton.jit
def attention(q, k, v, out, length, HEAD: tl.constexpr, BQ: tl.constexpr, BK: tl.constexpr):
    base, first = tl.program_id(1) * length * HEAD, tl.program_id(0) * BQ
    rows = first + tl.arange(0, BQ)
    at = base + rows[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    query, diagonal = tl.load(q + at), first // BK * BK
    peak, mass = tl.full((BQ,), -1e30, tl.float32), tl.zeros((BQ,), tl.float32)
    state = peak, mass, tl.zeros((BQ, HEAD), tl.float32)
    state = attend(query, k + base, v + base, rows, state, (0, diagonal), HEAD, BK, False)
    state = attend(query, k + base, v + base, rows, state, (diagonal, first + BQ), HEAD, BK, True)
    tl.store(out + at, state[2] / state[1][:, None])


def machine_code(kernel):
    """The cubins, which differ between runs only in the temporary file names that ptxas records."""
    (cache, *_), *_ = kernel.fn.device_caches.values()
    return sorted(re.sub(rb"tmp\w{8}\.ptx", b"", each.kernel) for each in cache.values())


if __name__ == "__main__":
    a, b, c = (torch.randn(4096, 4096, device="cuda", dtype=torch.float16) for _ in range(3))
    q, k, v, out = (torch.randn(64, 2048, 128, device="cuda", dtype=a.dtype) for _ in range(4))
    launches = {
        matmul: lambda kernel, **chosen: kernel[lambda c: (4096 // c["BM"], 4096 // c["BN"])](
            a, b, c, 4096, 4096, 4096, **chosen
        ),
        attention: lambda kernel, **chosen: kernel[lambda c: (2048 // c["BQ"], 64)](
            q, k, v, out, 2048, HEAD=128, **chosen
        ),
    }
    torch.cuda.synchronize()
    start = time.perf_counter()
    for tuner, launch in launches.items():
        launch(tuner)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start

    cubins = b"".join(code for tuner in launches for code in machine_code(tuner))
    print(f"sweep checksum={hashlib.sha256(cubins).hexdigest()[:16]} seconds={seconds:.3f}")
    print("chosen=" + json.dumps([str(tuner.best_config) for tuner in launches]))
    if "--check" in sys.argv:
        timings = [{str(config): [] for config in tuner.configs} for tuner in launches]
        for _, (found, (tuner, launch)) in itertools.product(range(9), zip(timings, launches.items())):
            best = min(timing[0] for timing in tuner.configs_timings.values())
            for config in tuner.configs:
                if tuner.configs_timings[config][0] < 1.12 * best:
                    run = lambda: launch(tuner.fn, **config.all_kwargs())
                    found[str(config)].append(triton.testing.do_bench(run, return_mode="median"))
        print("timings=" + json.dumps(timings))
