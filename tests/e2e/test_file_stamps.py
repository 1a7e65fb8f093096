"""A header that changes while its stamp stays the same is a miss, for NVRTC and nvcc alike."""

import contextlib
import mmap
import os
import tempfile
import time
from pathlib import Path

import pytest
from harness import cli, require_programs, run, wait_until, write
from nvcc_run import KERNEL, define, ptx, value_in

pytestmark = pytest.mark.nvcc


def values(folder):
    """What NVRTC and nvcc make of the header in this folder."""
    write("k.cu", f"#include <value.h>\n{KERNEL}")
    # nvcc goes first, since the look that either takes can refresh the kernel's attributes.
    from_nvcc = ptx("k.cu", f"-I{folder}")[1]
    cli("compile", "k.cu", f"-I{folder}", "--target", "compute_90", "-o", "nvrtc.ptx")
    return value_in("nvrtc.ptx"), from_nvcc


def wait_until_old(path):
    """The digest of a file that has just changed is never remembered."""
    wait_until(lambda: time.time() - path.stat().st_ctime > 3.1)


@contextlib.contextmanager
def mounted(folder, *command):
    Path(folder).mkdir(exist_ok=True)
    require_programs(command[0])
    if run(*command, folder, status=None).returncode != 0:
        pytest.skip(f"this cannot be mounted here: {command}")
    try:
        yield Path(folder).absolute()
    finally:
        run(*(["fusermount", "-u"] if command[0] == "bindfs" else ["umount"]), folder)


def overlay(lower, upper):
    for name in ("upper", "work"):
        Path(upper, name).mkdir(parents=True, exist_ok=True)
    layers = f"lowerdir={lower},upperdir={upper}/upper,workdir={upper}/work"
    return ["mount", "-t", "overlay", "-o", layers, "overlay"]


@pytest.mark.parametrize("in_overlay", [False, True])
def test_a_write_through_a_live_mmap_misses_on_disk_and_in_memory(in_overlay):
    with contextlib.ExitStack() as stack:
        memory = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
        folders = [Path("disk").absolute(), Path(memory)]
        if in_overlay:
            Path("lower").mkdir()
            folders = [
                stack.enter_context(mounted(f"overlay{n}", *overlay("lower", folder)))
                for n, folder in enumerate(folders)
            ]
        views = {}
        for folder in folders:
            with define(folder / "value.h", 0).open("r+b") as file:
                views[folder] = stack.enter_context(mmap.mmap(file.fileno(), 0))
            views[folder][14:15] = b"1"
        for folder, view in views.items():
            wait_until_old(folder / "value.h")
            assert values(folder) == (1, 1)
            view[14:15] = b"2"
            assert values(folder) == (2, 2)


def test_an_edit_behind_a_mount_that_caches_attributes_misses():
    header = define("server/value.h", 1)
    with mounted("mount", "bindfs", "-o", "attr_timeout=3600,entry_timeout=3600", "server"):
        wait_until_old(header)
        assert values("mount") == (1, 1)
        # Reading the file makes the kernel drop its attributes, and this fetches them again.
        Path("mount/value.h").stat()
        define(header, 2)
        assert values("mount") == (2, 2)


@pytest.mark.parametrize("in_overlay", [False, True])
def test_images_with_fixed_times_that_are_mounted_in_turn_miss(in_overlay):
    require_programs("mksquashfs")
    if os.geteuid() != 0:
        pytest.skip("this needs root")
    for value in (1, 2):
        define("content/value.h", value)
        run("mksquashfs", "content", f"{value}.image", "-all-time", "1", "-processors", "1")
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(mounted("image", "mount", "-o", "loop", f"{value}.image"))
            if in_overlay:
                folder = stack.enter_context(mounted("overlay", *overlay(folder, f"layer{value}")))
            assert values(folder) == (value, value)
