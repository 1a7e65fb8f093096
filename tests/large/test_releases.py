"""`kiln check` as a gate, on releases that people use."""

import re

from gpu_binaries import check, kernels_in
from harness import RELEASE, cli
from manual import block_with, pattern_of, shell

WHEELS = RELEASE.folder.parent
GPUS = ["--device", "t4,a100,a10,l40s,h100,b200,rtx-pro-6000"]


def test_only_what_changed_between_two_releases_of_vllm_is_reported():
    older, newer = WHEELS / "vllm-0.35.0", WHEELS / "vllm-0.36.0"
    printed = cli("check", newer, *GPUS, "--baseline", older, status=1)
    lines = printed.stdout.splitlines()
    assert len(lines + printed.stderr.splitlines()) < 40
    assert len([line for line in lines if line.startswith("  new: ")]) == 5
    assert lines[-3].startswith("H100 SXM (sm_90): failed, with 11 new gaps;")
    assert lines[-2].startswith("B200 (sm_100): no new gaps;")

    cli("check", older, *GPUS, "--write-baseline", "gaps.json")
    assert cli("check", newer, *GPUS, "--baseline", "gaps.json", status=1).stdout == printed.stdout


def test_the_guides_comparison_prints_what_the_page_shows():
    page = "docs/guides/gate-a-release.md"
    # The wheels have been unpacked.
    command = block_with(page, "kiln check vllm").replace("-*.whl", "")
    _, printed = shell(f"cd {WHEELS} && {command}")
    for line in block_with(page, "vllm::").splitlines():
        assert re.search(pattern_of(line), printed), line


def test_cuequivariances_backward_kernel_is_not_said_to_fit_an_rtx_pro_6000():
    launch = ["--device", "rtx-pro-6000", "--kernel", "*bprop*", "--block", "128"]
    kernels = kernels_in(check(WHEELS / "cuequivariance", *launch, status=None))
    assert {verdict["status"] for each in kernels for verdict in each["verdicts"]} == {
        "NOT_CHECKED"
    }
