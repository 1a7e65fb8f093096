"""`kiln warm --target` on PyTorch's and vLLM's kernels. `-rP` shows the hits and each miss."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from harness import cli, run
from kiln_run import counts, framework, kiln_run

pytestmark = pytest.mark.usefixtures("fake_gpus")
JOB = Path(__file__).with_name("real_kernels_job.py")
RECORDED = 90
# Host code chooses some settings by the GPU, and no recording from another GPU has those kernels.
LEAST_SHARE_OF_HITS = {80: 0.75, 89: 0.85, 120: 0.9}


def environment():
    """Triton gets an empty cache, and `python3` is the tests' own."""
    return {
        "PYTHONPATH": ":".join(framework(name)["PYTHONPATH"] for name in ("vllm-0.36.0", "torch")),
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "TRITON_CACHE_DIR": tempfile.mkdtemp(dir="."),
    }


def job(sm):
    return [sys.executable, JOB, sm]


def test_most_kernels_recorded_on_an_h100_hit_on_other_gpus_with_a_plain_compiles_bytes():
    kiln_run(job(RECORDED), "--record", "recording", env=environment())
    targets = ",".join(f"sm_{sm}" for sm in LEAST_SHARE_OF_HITS)
    trusting = environment() | {"KILN_TRUST_CALLER_ENTRIES": "1"}
    print(cli("warm", "recording", "--target", targets, env=trusting).stdout)

    shares = {}
    for sm in LEAST_SHARE_OF_HITS:
        printed, _, tally = kiln_run(job(sm), env=environment())
        assert printed == run(*job(sm), env=environment()).stdout
        compiles, hits, fall_backs = counts(tally, "triton")
        kernels = len(printed.splitlines())
        assert (compiles + hits, fall_backs) == (kernels, 0)
        assert kernels >= 20
        shares[sm] = hits / kernels
        print(f"sm_{sm}: {hits} of {kernels} kernels hit ({shares[sm]:.0%})")
        for miss in tally["misses"]:
            print(f"  {miss['name']}: {miss['reason']}: {', '.join(miss['changed'])}")
    assert all(shares[sm] >= least for sm, least in LEAST_SHARE_OF_HITS.items()), shares
