"""Builds the Dockerfiles with buildah, on a base from debootstrap, and runs them. Needs root."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, EMPTY_KERNEL, ROOT, children_of, cli_json, run, wait_until, write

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


def buildah(*arguments):
    return run(*BUILDAH, *arguments, timeout=3600).stdout.strip()


def build(dockerfile, tag, **arguments):
    flags = [f"--build-arg={name}={value}" for name, value in arguments.items()]
    buildah(
        "bud",
        *CHROOT,
        "--format",
        "docker",
        "-f",
        ROOT / "docker" / dockerfile,
        "-t",
        tag,
        *flags,
        ROOT,
    )


@pytest.fixture(scope="module")
def image():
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
    base = buildah("from", "scratch")
    buildah("copy", base, root, "/")
    buildah("config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", base)
    buildah("commit", "--rm", base, "base")
    build("Dockerfile", "kiln", BASE_IMAGE="localhost/base")
    yield "localhost/kiln"
    buildah("rm", "--all")
    buildah("rmi", "--all", "--force")


def descendants(pid):
    return [each for child in children_of(pid) for each in (child, *descendants(child))]


def test_it_serves_as_any_user_without_writing_to_its_root_and_keeps_its_cache(image, folder):
    config = json.loads(buildah("inspect", "--type", "image", image))["Docker"]["config"]
    assert config["User"] == "10001:10001"
    container = buildah("from", image)
    tree = Path(buildah("mount", container))
    programs = {path.name for path in tree.rglob("*") if path.is_file() and not path.is_symlink()}
    assert programs.isdisjoint({"cc1", "cc1plus", "nvcc", "ptxas", "cmake", "libcuda.so.1"})

    (folder / "volume").mkdir()
    (folder / "volume").chmod(0o1777)
    # It listens on loopback here, since a chroot shares this machine's network.
    settings = [
        "--user",
        "54321:54321",
        "-v",
        f"{folder}/volume:/var/cache/kiln",
        "-v",
        f"{folder}/volume:/dev/shm",
    ]
    settings += ["--env", "KILN_LISTEN=127.0.0.1:0,unix:/dev/shm/kilnd.sock"]
    # This user can then write nowhere in the root.
    for name in ("tmp", "var/tmp"):
        (tree / name).chmod(0o755)
    inside = [*BUILDAH, "run", *CHROOT, *settings, container, "--"]

    for turn, origin in enumerate(("COMPILED", "DISK")):
        log = folder / f"log{turn}"
        running = subprocess.Popen([*inside, *config["Entrypoint"]], stderr=log.open("w"))
        try:
            wait_until(lambda log=log: '"ready"' in log.read_text())
            server = re.search(r'"address":"(127[^"]+)"', log.read_text())[1]
            run(*inside, *config["Healthcheck"]["Test"][1:])
            for number in range(4):
                source = write(
                    "k.cu", f"#include <cub/block/block_scan.cuh>\n{EMPTY_KERNEL}// {number}"
                )
                result = cli_json("compile", source, "-t", "h100", "--server", server)["results"][0]
                assert result["origin"] == origin
            stats = cli_json("stats", "--server", server)
            assert Path(f"/proc/{stats['pid']}").stat().st_uid == 54321
            assert int(stats["pch_uses"]) > 0 or origin == "DISK"
        finally:
            for pid in descendants(running.pid):
                if Path(f"/proc/{pid}/comm").read_text() == "kilnd\n":
                    os.kill(pid, signal.SIGTERM)
        assert running.wait(60) == 0


def test_an_application_image_starts_warm(image):
    build(
        "application.Dockerfile",
        "application",
        KILN_IMAGE=image,
        APPLICATION_IMAGE="localhost/base",
    )
    script = "kiln warm kernels/warm.toml --json; kiln daemon stop"
    printed = buildah(
        "run", *CHROOT, buildah("from", "localhost/application"), "--", "sh", "-c", script
    )
    assert (json.loads(printed)["compiled"], json.loads(printed)["cached"]) == (0, 48)
