"""The manual's examples that need a GPU, with small programs in place of the reader's own."""

import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, write
from kiln_run import needs_hopper
from manual import block_with, pattern_of, shell

pytestmark = needs_hopper
OTHER_GPUS = "docs/guides/other-gpus.md"
ALL_HIT = re.compile(r"kiln: 0 compiles, [1-9] hits, 0 fall-backs(?s:.*) Triton +0 +1 +0 ")
TRAIN = """import torch
import triton
import triton.language as tl


@triton.jit
def double(x):
    places = x + tl.arange(0, 256)
    tl.store(places, tl.load(places) * 2)


def test_double():
    x = torch.ones(256, device="cuda")
    double[(1,)](x)
    assert x.tolist() == [2] * 256


if __name__ == "__main__":
    test_double()
"""
MAKEFILE = """train: train.cu
\tPATH="$$PATH:/usr/local/cuda/bin" nvcc -std=c++20 -arch=native train.cu -o train
test:
\t./train shared 4
"""


@pytest.fixture(autouse=True)
def _readers_files():
    write("train.py", TRAIN)
    write("test_train.py", TRAIN)


def follow(page, text, triton_folder="triton", **variables):
    variables["TRITON_CACHE_DIR"] = str(Path(triton_folder).absolute())
    status, printed = shell(f"set -e\n{block_with(page, text)}", variables)
    assert status == 0, printed
    return printed


def test_a_program_starts_warm():
    follow("docs/guides/speed-up-a-job.md", "train.py")
    assert ALL_HIT.search(follow("README.md", "train.py", "empty"))


def test_a_recording_warms_an_image(folder):
    follow("docs/guides/warm-image.md", "--record")
    image = {"KILN_READ_ONLY_CACHE": f"{folder}/kernels.kiln", "KILN_TRUST_CALLER_ENTRIES": "1"}
    printed = follow("README.md", "train.py", "empty", KILN_CACHE=f"{folder}/new.db", **image)
    assert ALL_HIT.search(printed)


@pytest.mark.parametrize("page", ["README.md", OTHER_GPUS])
def test_a_suite_runs_as_another_gpu(page):
    assert "1 passed" in follow(page, "--as rtx-pro-6000")


def test_a_report_is_written_for_a_pull_request():
    follow(OTHER_GPUS, "--markdown")
    assert "L40S" in Path("report.md").read_text()


def test_a_build_and_its_tests_run_as_another_gpu():
    shutil.copy(ROOT / "tests/gpu/other_gpu.cu", "train.cu")
    write("Makefile", MAKEFILE)
    assert "cudaSuccess" in follow(OTHER_GPUS, "make test")


def test_a_refusal_is_reported_as_the_guide_shows():
    shutil.copy(ROOT / "tests/gpu/other_gpu.cu", "train.cu")
    write("Makefile", MAKEFILE.replace("-arch=native", "-gencode=arch=compute_80,code=compute_80"))
    script = "make -s && kiln run --as rtx-pro-6000 -- ./train shared 113664"
    status, printed = shell(script)
    assert status == 1 and re.search(pattern_of(block_with(OTHER_GPUS, "refused:")), printed), (
        printed
    )


def test_tritons_folder_is_checked(folder):
    shell("python train.py", {"TRITON_CACHE_DIR": f"{folder}/.triton/cache"})
    command = block_with(OTHER_GPUS, "~/.triton/cache")
    assert "L40S (sm_89)" in shell(command, {"HOME": str(folder)})[1]


def test_the_readmes_launch():
    names = {}
    exec(block_with("README.md", "import torch"), names)
    assert names["x"].tolist() == [2.5] * 1000


def test_the_guides_launch():
    page, names = "docs/guides/call-the-service.md", {}
    exec(block_with(page, "import kiln\n") + block_with(page, "import torch"), names)
    before = names["x"].clone()
    names["transpose"](names["x"], grid=8, block=256, smem=64 * 64 * 4)
    assert names["x"].equal(before.transpose(1, 2))
