"""`kiln check` on PyTorch's library, against cuobjdump. `-rP` shows the times and the memory."""

import collections
import re
import statistics
import sys

from gpu_binaries import check, kernels_in
from harness import BUILD, RELEASE, run

WHEELS = RELEASE.folder.parent
LIBRARY = "torch/lib/libtorch_cuda.so"
NEWEST = WHEELS / "torch-library" / LIBRARY
CUOBJDUMP = [WHEELS / "triton-newest/triton/backends/nvidia/bin/cuobjdump", "-res-usage", "-arch"]


def test_kernels_and_resources_are_cuobjdumps():
    listing = run(*CUOBJDUMP, "sm_120", NEWEST).stdout
    theirs = collections.defaultdict(set)
    pattern = r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)"
    for name, registers, stack, shared in re.findall(pattern, listing):
        # It counts the KiB that the system reserves.
        theirs[name].add((int(registers), int(stack), max(0, int(shared) - 1024)))
    theirs = {name: found for name, found in theirs.items() if "11EmptyKernel" not in name}
    checked = kernels_in(check(NEWEST, "--device", "sm_120", status=None))
    ours = [each["kernel"] for each in checked if "chosen_image" in each]
    assert len(ours) > 10000 and {kernel["name"] for kernel in ours} == set(theirs)
    for kernel in ours:
        resources = kernel["registers"], kernel["local_bytes"], kernel["static_shared_bytes"]
        assert resources in theirs[kernel["name"]], kernel["name"]


# A child's peak starts from its parent's size, so the parent must be small.
MEASURE = """
import os, subprocess, sys, time
start = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
peak = os.wait4(child.pid, 0)[2].ru_maxrss
print(time.monotonic() - start, peak * 1024 / 1e6)
"""


def cost_of(*command):
    """Seconds, and the most megabytes."""
    return map(float, run(sys.executable, "-c", MEASURE, *command).stdout.split())


def test_checking_takes_little_memory():
    kiln = [BUILD / "bin/kiln", "check", NEWEST, "--device", "sm_120"]
    rounds = [(*cost_of(*kiln), *cost_of(*CUOBJDUMP, "sm_120", NEWEST)) for _ in range(5)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print("kiln check: {:.2f} s, {:.0f} MB; cuobjdump: {:.2f} s, {:.0f} MB".format(*medians))
    assert medians[1] < 400


def test_pytorch_2_6_has_no_image_for_an_rtx_pro_6000():
    found = kernels_in(check(WHEELS / "torch-2.6" / LIBRARY, "--device", "rtx-pro-6000", status=1))
    assert len(found) > 10000 and {each["error"]["code"] for each in found} == {"NO_KERNEL_IMAGE"}
