"""What the tests of torch.compile share: a process that runs many small programs quickly."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import BUILD, GUEST_ENV, ROOT, write
from kiln_run import framework

# Another release of PyTorch can be tried by naming its folder.
OTHER_TORCH = os.environ.get("KILN_TEST_TORCH")


def torch_variables(cache):
    variables = framework("torch")
    if OTHER_TORCH:
        variables["PYTHONPATH"] = f"{OTHER_TORCH}:{variables['PYTHONPATH']}"
    return {**variables, "TORCHINDUCTOR_CACHE_DIR": str(Path(cache).absolute())}


@contextlib.contextmanager
def runner(kiln_flags=None, cache="inductor-cache"):
    """Gives a function that writes files and runs their program.py. With no flags, it is plain."""
    prefix = [] if kiln_flags is None else [BUILD / "bin/kiln", "run", *kiln_flags, "--"]
    quick = {"TORCHINDUCTOR_COMPILE_THREADS": "1", "TORCHINDUCTOR_VEC_ISA_OK": "1"}
    with subprocess.Popen(
        [*prefix, sys.executable, ROOT / "tests/edits/inductor_runner.py"],
        env={**os.environ, **GUEST_ENV, **torch_variables(cache), **quick, "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run_program(folder, files):
            for name, text in files.items():
                write(Path(folder, name), text)
            print(Path(folder).absolute(), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run_program
