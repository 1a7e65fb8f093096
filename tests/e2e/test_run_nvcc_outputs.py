"""nvcc's cache stores only what a compile wrote whole, and writes files as nvcc does."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import children_of, cli, run, suspend, wait_until, write
from kiln_run import kiln_run
from nvcc_run import (
    COMPILED,
    HIT,
    KERNEL,
    SMALL,
    nvcc,
    nvcc_path,
    pausing,
    preloading,
    ptx,
    value_in,
)

pytestmark = pytest.mark.nvcc

# While the file "full" exists, VICTIM's writes to a depfile or to PTX fail, as on a full disk.
FULL_DISK = """
#include <dlfcn.h>
#include <linux/fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
static void fill_disk(int file, const char* path) {
  if (strcmp(program_invocation_short_name, "VICTIM")) return;
  if (!strstr(path, "k.d") && !strstr(path, "k.ptx")) return;
  if (syscall(SYS_faccessat, AT_FDCWD, "full", F_OK)) return;
  if (syscall(SYS_write, file, "k.ptx : half", 12) != 12) return;
  dup2(syscall(SYS_openat, AT_FDCWD, "/dev/full", O_WRONLY), file);
}
#define OPEN(name) int name(const char* path, int flags, int mode) { \\
  int file = ((int (*)(const char*, int, ...))dlsym(RTLD_NEXT, #name))(path, flags, mode); \\
  if (file >= 0) fill_disk(file, path); \\
  return file; }
#define FOPEN(name) FILE* name(const char* path, const char* mode) { \\
  FILE* file = ((FILE* (*)(const char*, const char*))dlsym(RTLD_NEXT, #name))(path, mode); \\
  if (file) fill_disk(fileno(file), path); \\
  return file; }
OPEN(open) OPEN(open64) FOPEN(fopen) FOPEN(fopen64)
"""


@pytest.fixture(autouse=True)
def source(folder):
    write("k.cu", f"#define VALUE 2\n{KERNEL}")


def test_an_old_output_that_cannot_be_overwritten_is_not_stored():
    write("old.ptx", "mov.u32 %r1, 1;").chmod(0o444)
    as_user = ["setpriv", "--inh-caps=-all", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    command = [*as_user, nvcc_path(), "-ptx", *SMALL, "k.cu", "-o", "old.ptx"]
    kiln_run(command, status=run(*command, status=None).returncode)
    assert value_in("old.ptx") == 1
    assert ptx()[1] == 2


@pytest.mark.parametrize("victim", ["nvcc", "cicc"])
def test_a_file_that_a_full_disk_cut_short_is_not_stored(victim):
    """nvcc writes the depfile, and cicc writes the PTX."""
    env = preloading("full.so", FULL_DISK.replace("VICTIM", victim))
    arguments = ["-ptx", *SMALL, "k.cu", "-MD"]
    run(nvcc_path(), *arguments)
    whole = Path("k.d").read_text(), Path("k.ptx").read_text()
    write("full", "")
    nvcc(*arguments, env=env, status=None)
    assert (Path("k.d").read_text(), Path("k.ptx").read_text()) != whole
    os.remove("full")
    nvcc(*arguments, env=env)
    assert (Path("k.d").read_text(), Path("k.ptx").read_text()) == whole


def test_what_another_process_writes_to_the_output_is_not_stored():
    # nvcc pauses as it ends, which is after cicc has written the PTX.
    env = pausing("nvcc", "destructor")
    with ThreadPoolExecutor() as pool:
        pool.submit(ptx, env=env)
        wait_until(Path("paused").exists)
        write("k.ptx", "mov.u32 %r1, 1;")
        write("resume", "")
    assert ptx(env=env) == (HIT, 2)


@pytest.mark.compat
@pytest.mark.parametrize("flags", [["-c"], ["-ptx", *SMALL], ["-cubin", *SMALL]])
def test_links_and_modes_are_left_as_nvcc_leaves_them(flags):
    def build(compile_it, prepare_output, prepare_depfile):
        shutil.rmtree("out", ignore_errors=True)
        for name, prepare in [("k.out", prepare_output), ("k.d", prepare_depfile)]:
            write(f"out/old-{name}", "old").chmod(0o640)
            prepare(Path(f"out/old-{name}").absolute(), f"out/{name}")
        compile_it(*flags, "k.cu", "-MD", "-o", "out/k.out")
        return {
            path.name: (path.lstat().st_mode, path.stat().st_nlink, path.read_bytes() == b"old")
            for path in Path("out").iterdir()
        }

    def served(*arguments):
        results.append(nvcc(*arguments))

    results = []
    for ways in [(os.link, os.symlink), (os.symlink, os.rename), (os.rename, os.link)]:
        assert build(served, *ways) == build(lambda *words: run(nvcc_path(), *words), *ways)
    assert results == [COMPILED, HIT, HIT]


def test_a_hit_that_is_killed_while_it_writes_leaves_the_old_output():
    assert ptx() == (COMPILED, 2)
    write("k.ptx", "old")
    # The kernel ends a process that writes past this limit.
    command = ["prlimit", "--fsize=100", "--core=0", nvcc_path(), "-ptx", *SMALL, "k.cu"]
    kiln_run(command, status=-signal.SIGXFSZ)
    assert Path("k.ptx").read_text() == "old"
    assert sorted(os.listdir()) == ["k.cu", "k.ptx"]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_scratch(sent):
    cli("daemon", "start")
    scratch = Path("tmp").absolute()
    scratch.mkdir()
    env = {**os.environ, **pausing("cicc"), "TMPDIR": str(scratch)}
    command = ["env", "--default-signal", "kiln", "run", "--", nvcc_path(), "-ptx", *SMALL, "k.cu"]
    with subprocess.Popen(command, env=env, start_new_session=True) as build:
        wait_until(Path("paused").exists)
        # The relay gets no time to clean up, as on a loaded machine.
        for child in children_of(build.pid):
            if Path(f"/proc/{child}/comm").read_text() == "kiln\n":
                suspend(child)
        os.killpg(build.pid, sent)
    assert list(scratch.iterdir()) == []
