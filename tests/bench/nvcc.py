"""nvcc under `kiln run`, beside plain nvcc and ccache, on a CUB kernel.

Needs kiln, nvcc and ccache on PATH. Prints a line of JSON for each ratio.
"""

import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from machine import Machine, report

SOURCE = """
#include <cub/block/block_radix_sort.cuh>
__global__ void sort(int* all) {
  using Sort = cub::BlockRadixSort<int, 128, 4>;
  __shared__ Sort::TempStorage storage;
  int keys[4];
  for (int i = 0; i < 4; ++i) keys[i] = all[threadIdx.x * 4 + i] + ADDED;
  Sort(storage).Sort(keys);
  for (int i = 0; i < 4; ++i) all[threadIdx.x * 4 + i] = keys[i];
}
"""
ROUNDS, HITS = 4, 20


def measure():
    without_kiln = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    sides = defaultdict(list)

    def timed(side, command):
        start = time.perf_counter()
        subprocess.run(command, check=True, env=None if "kiln" in side else without_kiln)
        sides[side].append(time.perf_counter() - start)

    for added in range(ROUNDS):
        for mode in ("-c", "-cubin"):
            command = ["nvcc", mode, "-arch=sm_90", f"-DADDED={added}", "k.cu", "-o", "k.out"]
            for side in ("plain", "kiln miss")[:: -1 if added % 2 else 1]:
                timed(f"{side} {mode}", command)
            if mode == "-c":
                timed("ccache miss", ["ccache", *command])
            for _ in range(HITS):
                timed(f"kiln hit {mode}", command)
                if mode == "-c":
                    timed("ccache hit", ["ccache", *command])
    report("nvcc -c, a hit", "ccache's hit", 1, sides["kiln hit -c"], sides["ccache hit"], True)
    report("nvcc -cubin, a hit", "plain nvcc", 100, sides["kiln hit -cubin"], sides["plain -cubin"])
    for mode in ("-c", "-cubin"):
        misses = sides[f"kiln miss {mode}"], sides[f"plain {mode}"]
        report(f"nvcc {mode}, a miss", "plain nvcc", 1.1, *misses, at_most=True)


if "KILN_RELAY" in os.environ:
    measure()
else:
    script = Path(__file__).resolve()
    with Machine() as machine:
        os.chdir(machine.folder.name)
        Path("k.cu").write_text(SOURCE)
        command = ["kiln", "run", "--summary", "--tools", "nvcc", "--", sys.executable, script]
        subprocess.run(
            command, check=True, env=machine.env | {"CCACHE_DIR": f"{Path.cwd()}/ccache"}
        )
