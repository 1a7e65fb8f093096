"""CuTe DSL's job for the conformance suite, and the variables that its other tests share."""

import sys

from kiln_run import library

# The wheel's .pth file would add the second folder, but Python reads no such file on PYTHONPATH.
CUTE = ("cute", "cute/nvidia_cutlass_dsl/dsl_packages")


def cute_alone():
    """CuTe DSL imports PyTorch if it finds it, which takes longer than any small compile."""
    folders = library(*CUTE)["PYTHONPATH"].split(":")[: len(CUTE)]
    return {"PYTHONPATH": ":".join(folders), "CUTE_DSL_ARCH": "sm_90a"}


def subject():
    from subjects import GATE, MOVE_JOB, Edit, Subject

    program = f"""{GATE}
import hashlib, sys, cutlass, cutlass.cute as cute
from cutlass.base_dsl.diagnostics import CompilerDiagnosticSession
CompilerDiagnosticSession.enable = lambda session: pass_gate()
@cute.kernel
def store(x: cute.Tensor):
    x[0] = 100
@cute.jit
def fill(x: cute.Tensor):
    store(x).launch(grid=(1, 1, 1), block=(1, 1, 1))
x = cute.runtime.make_fake_compact_tensor(cutlass.Int32, (1,))
compiled = cute.compile(fill, x, options=sys.argv[1])
print(hashlib.sha256(str(compiled.ir_module).encode()).hexdigest())"""
    job = f"NVVM_IR_VER_CHK=1 {sys.executable} job.py '--opt-level 3 --gpu-arch sm_80'"
    return Subject(
        "fill",
        {"job.sh": job, "job.py": program},
        [
            Edit("job.py", "100", "101", "source_changed", "job.py"),
            Edit("job.sh", "level 3", "level 2", "option_changed", "opt-level"),
            Edit("job.sh", "CHK=1", "CHK=0", "variable_changed", "NVVM_IR_VER_CHK"),
            Edit("job.sh", "sm_80", "sm_86", "gpu_changed"),
            Edit("job.sh", *MOVE_JOB, "path_changed"),
        ],
        Edit("job.sh", "--opt-level 3", "--ptxas-options --nonsense"),
        cute_alone(),
    )
