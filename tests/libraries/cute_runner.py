"""Runs programs of CuTe DSL, each in a fork, so that the library is imported only once.

Each line of input names a folder with a job.py, and gives its variables. The answer is a line with
all that the program printed, and the number of times that it really ran the DSL's pipeline.
"""

import json
import os
import runpy
import sys
import tempfile
import types

import cutlass.cute  # noqa: F401
from cutlass._mlir import ir, passmanager
from cutlass.base_dsl import env_manager
from cutlass.base_dsl.compiler import Compiler
from cutlass.base_dsl.dsl import DSLSingletonMeta

PassManager = passmanager.PassManager
pipelines = []


def parse(pipeline):
    pipelines.append(pipeline)
    return PassManager.parse(pipeline)


def read_variables_again():
    """The DSL has read its variables at the import."""
    for reader in vars(env_manager).values():
        getattr(reader, "cache_clear", lambda: None)()
    for dsl in DSLSingletonMeta._instances.values():
        dsl.__init__()


def run_job(request, runs):
    os.chdir(request["folder"])
    os.environ.update(request["variables"])
    read_variables_again()
    passmanager.PassManager = types.SimpleNamespace(parse=parse)
    try:
        runpy.run_path(os.path.abspath("job.py"))
    except Exception as error:
        print("failed:", type(error).__name__, error)
    sys.stdout.flush()
    sys.stderr.flush()
    runs.write(b"." * sum("cute-to-nvvm" in pipeline for pipeline in pipelines))


# Kiln reads the compiler's file at a process's first compile, and the forks need not repeat that.
with ir.Context(), ir.Location.unknown():
    Compiler(passmanager, None).compile(ir.Module.create(), "builtin.module(cute-to-nvvm)")
print("ready", flush=True)

for line in sys.stdin:
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile(buffering=0) as runs:
        if os.fork() == 0:
            os.dup2(printed.fileno(), 1)
            os.dup2(printed.fileno(), 2)
            run_job(json.loads(line), runs)
            os._exit(0)
        assert os.wait()[1] == 0
        printed.seek(0)
        print(json.dumps({"printed": printed.read().decode(), "runs": runs.tell()}), flush=True)
