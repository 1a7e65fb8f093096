"""Builds the Dockerfiles with buildah, on a base from debootstrap, and runs them. Needs root."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, EMPTY_KERNEL, ROOT, cli, cli_json, run, wait_until, write
from link_inputs import LAUNCHES_ON_DEVICE

STORE = BUILD / "images"
BUILDAH = [
    "buildah",
    "--root",
    STORE / "root",
    "--runroot",
    STORE / "run",
    "--storage-driver",
    "vfs",
]
CHROOT = ["--isolation", "chroot"]
# TREE VOLUME COMMAND...: the mounts of `docker run --read-only`, which buildah cannot make.
READ_ONLY_ROOT = """
tree=$1 volume=$2
shift 2
mount --bind "$tree" "$tree"
mount -o remount,bind,ro "$tree"
mount -t proc none "$tree/proc"
mount --bind /dev "$tree/dev"
mount --bind "$volume" "$tree/dev/shm"
mount --bind "$volume" "$tree/var/cache/kiln"
exec chroot --userspec=54321:54321 "$tree" "$@"
"""
INCLUDES = '#include <cub/block/block_scan.cuh>\n#include "value.h"\n'


def buildah(*arguments):
    return run(*BUILDAH, *arguments, timeout=3600).stdout.strip()


def build(dockerfile, tag, *flags, **arguments):
    flags += tuple(f"--build-arg={name}={value}" for name, value in arguments.items())
    file = ROOT / "docker" / dockerfile
    buildah("bud", *CHROOT, "--format", "docker", "-f", file, "-t", tag, *flags, ROOT)
    return f"localhost/{tag}"


def tree_of(image):
    return Path(buildah("mount", buildah("from", image)))


@pytest.fixture(scope="module")
def base():
    root = BUILD / "base-root"
    if not root.exists():
        run(
            "debootstrap",
            "--variant=minbase",
            "--include=ca-certificates",
            "bookworm",
            root,
            timeout=1800,
        )
    # The build must trust whatever this machine does to reach its package mirrors.
    shutil.copytree(
        "/usr/local/share/ca-certificates",
        root / "usr/local/share/ca-certificates",
        dirs_exist_ok=True,
    )
    run("chroot", root, "update-ca-certificates")
    container = buildah("from", "scratch")
    buildah("copy", container, root, "/")
    buildah("config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", container)
    buildah("commit", "--rm", container, "base")
    yield "localhost/base"
    buildah("rm", "--all")
    buildah("rmi", "--all", "--force")


@pytest.fixture(scope="module")
def image(base):
    return build("Dockerfile", "kiln", BASE_IMAGE=base)


def newest_cuda():
    listed = run(sys.executable, "-m", "pip", "index", "versions", "cuda-toolkit").stdout
    return re.match(r"cuda-toolkit \((\d+\.\d+)", listed)[1]


def test_it_serves_as_any_user_on_a_read_only_root_and_keeps_its_cache(image, folder):
    config = json.loads(buildah("inspect", "--type", "image", image))["Docker"]["config"]
    assert config["User"] == "10001:10001"
    tree = tree_of(image)
    programs = {path.name for path in tree.rglob("*") if path.is_file() and not path.is_symlink()}
    assert programs.isdisjoint({"cc1", "cc1plus", "nvcc", "ptxas", "cmake", "libcuda.so.1"})

    (folder / "volume").mkdir()
    (folder / "volume").chmod(0o1777)
    inside = ["unshare", "--mount", "sh", "-ec", READ_ONLY_ROOT, "sh", tree, folder / "volume"]
    # It listens on loopback here, since a chroot shares this machine's network.
    inside += ["env", "-i", *config["Env"], "KILN_LISTEN=127.0.0.1:0,unix:/dev/shm/kilnd.sock"]
    assert "Read-only file system" in run(*inside, "touch", "/tmp/file", status=1).stderr
    write("value.h", "__constant__ int value = 1;")
    write("other/value.h", "__constant__ int value = 2;")

    for turn, origin in enumerate(("COMPILED", "DISK")):
        log = folder / f"log{turn}"
        running = subprocess.Popen([*inside, *config["Entrypoint"]], stderr=log.open("w"))
        try:
            wait_until(lambda: '"ready"' in log.read_text() or running.poll())  # noqa: B023
            assert running.poll() is None, log.read_text()
            server = ["--server", re.search(r'"address":"(127[^"]+)"', log.read_text())[1]]
            run(*inside, *config["Healthcheck"]["Test"][1:])
            assert f"NVRTC {newest_cuda()}" in cli("targets", *server).stdout
            for number in range(4):
                source = write("k.cu", f"{INCLUDES}{EMPTY_KERNEL}// {number}")
                (result,) = cli_json("compile", source, "-Iother", "-t", "h100", *server)["results"]
                assert result["origin"] == origin
                assert int(result["artifact"]["constants"]["value"]) == 1
            link = ["link", write("launch.cu", LAUNCHES_ON_DEVICE), "-t", "h100,a100", "--lto"]
            assert cli_json(*link, "--emit", "fatbin", *server)["fatbin"]["origin"] == origin
            stats = cli_json("stats", *server)
            assert Path(f"/proc/{stats['pid']}").stat().st_uid == 54321
            assert int(stats["pch_uses"]) > 0 or origin == "DISK"
        finally:
            running.terminate()
        assert running.wait(60) == 0


@pytest.mark.parametrize("release", ["12.9", "13.4"])
def test_cuda_version_chooses_an_nvrtc_and_its_headers(base, start, release):
    stage = build("Dockerfile", "nvrtc", "--target=nvrtc", BASE_IMAGE=base, CUDA_VERSION=release)
    daemon = start("--nvrtc", tree_of(stage) / "opt/wheels/nvidia")
    assert f"NVRTC {release}" in daemon.cli("targets").stdout
    source = write("k.cu", f"#include <cub/block/block_scan.cuh>\n#include <mma.h>\n{EMPTY_KERNEL}")
    assert daemon.result(source)["origin"] == "COMPILED"


def test_an_application_image_starts_warm(base, image):
    built = build("application.Dockerfile", "application", KILN_IMAGE=image, APPLICATION_IMAGE=base)
    script = "kiln warm kernels/warm.toml --json; kiln daemon stop"
    names = {path.name for path in (tree_of(built) / "opt").rglob("*")}
    assert "libnvrtc.so.13" in names and names.isdisjoint(
        {"libnvfatbin.so.13", "sm_20_intrinsics.h"}
    )
    printed = buildah("run", *CHROOT, buildah("from", built), "--", "sh", "-c", script)
    assert (json.loads(printed)["compiled"], json.loads(printed)["cached"]) == (0, 48)
