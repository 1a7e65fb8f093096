"""What the tests of nvcc under `kiln run` share."""

import re
from pathlib import Path

import pytest
from harness import GUEST_ENV, RELEASE, SANITIZER, run, write
from kiln_run import build_c, counts, kiln_run

COMPILED, HIT, FELL_BACK, IGNORED = (1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0)
KERNEL = 'extern "C" __attribute__((global)) void k(int* p) { *p = VALUE; }\n'
# Leaves out the CUDA runtime's headers, which take most of the time. It does not work with -c.
SMALL = ["-D__CUDA_RUNTIME_H__"]


def nvcc_path():
    found = sorted(RELEASE.folder.glob("nvidia/*/bin/nvcc"))
    if not found:
        pytest.skip("the wheels of this release have no nvcc")
    return found[0]


def nvcc(*arguments, flags=(), **settings):
    """Returns the counts, and Kiln's lines if there are any."""
    _, said, tally = kiln_run([nvcc_path(), *arguments], *flags, **settings)
    return (counts(tally, "nvcc"), *said) if said else counts(tally, "nvcc")


def everything(prefix, arguments, files, **settings):
    """What a run printed and wrote, less what a hit may differ in."""
    env = {**GUEST_ENV, **settings.pop("env", {})} if prefix else settings.pop("env", {})
    result = run(*prefix, nvcc_path(), *arguments, env=env, **settings)
    varying = rb"tmpxft_\w{8}"
    folder = Path(settings.get("cwd", ""))
    written = [re.sub(varying, b"", (folder / name).read_bytes()) for name in files]
    for name in files:
        (folder / name).unlink()
    return result.stdout, result.stderr, written


def preloading(name, source):
    """The variables under which each process runs this C code first."""
    code = f"#define _GNU_SOURCE\n#include <errno.h>\n#include <string.h>\n{source}"
    return {"LD_PRELOAD": f"{SANITIZER}:{build_c(name, code, '-shared')}"}


def pausing(program, when="constructor"):
    """The variables under which `program` makes the folder "paused" and waits for "resume".

    It calls the kernel directly, so that the tracer does not take the two for inputs.
    """
    source = f"""
    #include <fcntl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    __attribute__(({when})) static void wait_to_resume(void) {{
      if (strcmp(program_invocation_short_name, "{program}")) return;
      syscall(SYS_mkdirat, AT_FDCWD, "paused", 0700);
      for (int i = 0; i < 6000 && syscall(SYS_faccessat, AT_FDCWD, "resume", F_OK); ++i)
        usleep(10000);
    }}"""
    return preloading("pause.so", source)


def define(path, value):
    return write(path, f"#define VALUE {value}\n")


def ptx(source="k.cu", *arguments, **settings):
    """Returns the counts, and the value that the kernel stores."""
    return nvcc("-ptx", *SMALL, source, "-o", "k.ptx", *arguments, **settings), value_in("k.ptx")


def value_in(ptx):
    return int(re.search(r"mov\.[ub]32\s+%r\d+, (\d+);", Path(ptx).read_text())[1])
