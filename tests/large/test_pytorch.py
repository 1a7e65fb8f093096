"""`kiln check` on PyTorch's library, against cuobjdump. `-rP` shows the times and the memory."""

import collections
import re
import statistics

from costs import cost_of
from gpu_binaries import check, kernels_in
from harness import BUILD, RELEASE, run

WHEELS = RELEASE.folder.parent
LIBRARY = "torch/lib/libtorch_cuda.so"
NEWEST = WHEELS / "torch-library" / LIBRARY
CUOBJDUMP = [WHEELS / "triton-current/triton/backends/nvidia/bin/cuobjdump", "-res-usage", "-arch"]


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


def test_checking_takes_little_memory():
    kiln = [BUILD / "bin/kiln", "check", NEWEST, "--device", "sm_120"]
    rounds = [cost_of(*kiln)[:2] + cost_of(*CUOBJDUMP, "sm_120", NEWEST)[:2] for _ in range(5)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print("kiln check: {:.2f} s, {:.0f} MB; cuobjdump: {:.2f} s, {:.0f} MB".format(*medians))
    assert medians[1] < 400


def test_pytorch_2_6_has_no_image_for_an_rtx_pro_6000():
    found = kernels_in(check(WHEELS / "torch-2.6" / LIBRARY, "--device", "rtx-pro-6000", status=1))
    assert len(found) > 10000 and {each["error"]["code"] for each in found} == {"NO_KERNEL_IMAGE"}
