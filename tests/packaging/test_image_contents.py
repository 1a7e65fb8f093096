"""What the images hold of NVIDIA's files. The Dockerfiles' commands run with no container."""

import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, EMPTY_KERNEL, ROOT, Release, run, write
from link_inputs import LAUNCHES_ON_DEVICE

LISTED_HEADERS = ["cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuda_runtime.h", "cuda/std/tuple"]
OTHER_HEADERS = ["mma.h", "cooperative_groups.h", "cub/block/block_scan.cuh"]


def run_step(dockerfile, containing, root, **env):
    """Runs the one RUN instruction that has this text, with /opt under `root`."""
    text = (ROOT / "docker" / dockerfile).read_text().replace("\\\n", "")
    (step,) = (line for line in re.findall(r"^RUN (.*)", text, re.MULTILINE) if containing in line)
    run("sh", "-ec", step.replace("/src/", f"{ROOT}/").replace("/opt/", f"{root}/"), env=env)


def kilns_image(release):
    opt = Path("image").absolute()
    (opt / "kiln/bin").mkdir(parents=True)
    for program in ("kiln", "kilnd"):
        shutil.copy(BUILD / "bin" / program, opt / "kiln/bin")
    shutil.copytree(BUILD / "lib/kiln", opt / "kiln/lib/kiln")
    programs = shutil.ignore_patterns("bin", "nvvm", "libnvvm*", "*.alt.*", "*_static.a")
    shutil.copytree(Release(release).folder, opt / "wheels", ignore=programs)
    run_step("Dockerfile", "split-cuda.sh", opt)
    return opt


def manifest(headers, emit="cubin"):
    write("k.cu", "".join(f"#include <{name}>\n" for name in headers) + EMPTY_KERNEL)
    kernel = f'[[kernel]]\nsource = "k.cu"\nemit = "{emit}"\n'
    return write("warm.toml", f'version = 1\ntargets = ["h100"]\n{kernel}')


def warms_an_application(opt, headers, emit="cubin", **arguments):
    """Follows application.Dockerfile, and checks that the application then hits."""
    run_step("application.Dockerfile", "CUDA_FILES", opt, **arguments)
    kiln, file = opt / "kiln/bin/kiln", manifest(headers, emit)
    shutil.rmtree(opt / "wheels")
    env = {"PYTHONPATH": "", "XDG_CACHE_HOME": str(Path("builder").absolute())}
    for command in (["warm", file], ["cache", "export", "kernels.kiln"], ["daemon", "stop"]):
        run(kiln, *command, env=env)
    shutil.rmtree("builder")
    env = {"PYTHONPATH": "", "KILN_READ_ONLY_CACHE": "kernels.kiln"}
    assert '"compiled":0' in run(kiln, "warm", file, "--json", env=env).stdout.replace(" ", "")


@pytest.mark.parametrize("release", ["12.9", "current"])
def test_what_users_copy_is_listed_by_nvidia_and_the_daemon_has_the_rest(start, release):
    opt = kilns_image(release)
    # The wheels of older releases carry a text of the licence that is older than they are.
    (licence,) = Release("current").folder.glob("nvidia_cuda_nvrtc-*/licenses/*")
    attachment = licence.read_text().split("2.6. Attachment A")[-1].split("Attachment B")[0]
    copied = {
        re.sub(r"\.so\..*", ".so", path.name)
        for path in (opt / "kiln/nvidia").rglob("*")
        if path.is_file() and "cccl" not in path.parts and path.stat().st_size > 100
    }
    assert {"libnvrtc.so", "libnvJitLink.so", "cuda_fp16.h"} <= copied
    assert copied - set(re.split(r"[\s,]+", attachment)) == set()
    licences = opt / "kiln/share/doc/kiln/bundled"
    assert [any(folder.iterdir()) for folder in licences.iterdir()] == [True] * 4

    env = {"PYTHONPATH": str(opt / "wheels")}
    daemon = start(program=opt / "kiln/bin/kilnd", env=env)
    assert f"{opt}/wheels/" in daemon.cli("targets", "--json").stdout
    daemon.cli("warm", manifest(["mma.h"], "fatbin"))
    daemon.cli("link", write("launch.cu", LAUNCHES_ON_DEVICE), "-t", "h100")

    # From 13.3 on, NVRTC has the other headers inside it.
    headers = LISTED_HEADERS + (OTHER_HEADERS if release == "current" else [])
    warms_an_application(opt, headers)
    run(opt / "kiln/bin/kiln", "link", "launch.cu", "-t", "h100", env={"PYTHONPATH": ""})


def test_an_application_can_ask_for_all_the_files():
    opt = kilns_image("12.9")
    warms_an_application(opt, ["mma.h"], "fatbin", CUDA_FILES="all")
    assert list((opt / "kiln/nvidia").glob("*/lib/libnvfatbin.so.12"))
