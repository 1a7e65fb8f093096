"""Runs the programs in jobs/, each time with an empty home folder."""

import functools
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, GUEST_ENV, run
from kiln_run import library


class Job(NamedTuple):
    # The file in jobs/ and its arguments, and the names in requirements/.
    command: str
    libraries: tuple[str, ...] = ()
    # The most that a warm compile step may take of a cold step's CPU time.
    goal: float = 1


CUTE = ("cute", "cute/nvidia_cutlass_dsl/dsl_packages", "flash_attention")
# These need no tool but the traced compilers. Each of the others has a test file of its own.
TRACED_JOBS = {
    "load_inline": Job("load_inline.py", ("tvm_ffi",), 0.15),
    "tvm-ffi": Job("tvm_ffi_module.py", ("tvm_ffi",), 0.15),
    "FlashInfer": Job("flashinfer_module.py", ("flashinfer",), 0.1),
    "Inductor's C++": Job("inductor_cpp.py", goal=0.35),
    "Inductor's C++ wrapper": Job("inductor_cpp.py wrapper", goal=0.35),
    "DeepGEMM": Job("deep_gemm_command.py", ("deep_gemm",)),
}
JOBS = {
    **TRACED_JOBS,
    "TileLang": Job("tilelang_gemm.py", ("tilelang",), 0.3),
    "cuTile": Job("cutile_matmul.py", ("cutile",), 0.3),
    "Warp": Job("warp_module.py", ("warp",), 0.5),
    "FlashAttention 4": Job("flash_attention.py", CUTE, 0.5),
}


@functools.cache
def whole_toolkit(wheels):
    """NVIDIA's wheels lack the names by which a build links with the runtime and the driver."""
    toolkit = BUILD / "toolkit"
    if not toolkit.is_dir():
        made = Path(tempfile.mkdtemp(dir=BUILD))
        (made / "lib64/stubs").mkdir(parents=True)
        for name in ("bin", "include", "nvvm"):
            (made / name).symlink_to(Path(wheels, name))
        (made / "lib64/libcudart.so").symlink_to(next(Path(wheels).glob("lib/libcudart.so.*")))
        run("cc", "-shared", "-xc", os.devnull, "-o", made / "lib64/stubs/libcuda.so")
        # Another test process may have been first.
        run("mv", "-nT", made, toolkit, status=None)
    return toolkit


def run_job(job, home, *prefix, env=None):
    """Returns the job's line of JSON, with what it and Kiln wrote to stderr as "said"."""
    shutil.rmtree(home, ignore_errors=True)
    (home / "tmp").mkdir(parents=True)
    variables = library(*job.libraries)
    programs = [f"{folder}/bin" for folder in variables["PYTHONPATH"].split(":")[:1]]
    variables |= {
        "PATH": ":".join([*programs, variables["PATH"]]),
        "CUDA_HOME": str(whole_toolkit(variables["CUDA_HOME"])),
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "XDG_CACHE_HOME": str(home / ".cache"),
        **(GUEST_ENV if prefix else {}),
        **(env or {}),
    }
    file, *arguments = job.command.split()
    script = Path(__file__).with_name("jobs") / file
    done = run(*prefix, sys.executable, script, *arguments, env=variables, cwd=home, timeout=900)
    return {**json.loads(done.stdout.splitlines()[-1]), "said": done.stderr}
