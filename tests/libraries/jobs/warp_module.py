"""Compiles a Warp module for sm_90. It needs no GPU."""

from pathlib import Path

import warp as wp
from measure import cpu_seconds, report

wp.init()
started = cpu_seconds()


@wp.kernel
def step(x: wp.array(dtype=wp.vec3), v: wp.array(dtype=wp.vec3), dt: float):
    i = wp.tid()
    x[i] = x[i] + wp.normalize(v[i]) * dt


wp.compile_aot_module(step.module, arch=90, use_ptx=False)
report(started, *Path(wp.config.kernel_cache_dir).rglob("*.cubin"))
