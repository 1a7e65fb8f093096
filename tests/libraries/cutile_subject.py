"""cuTile's job for the conformance suite."""

from kiln_run import library
from subjects import C_GATE, MOVE_JOB, PRELOAD_GATE, PYTHON, WITH_C_GATE, Edit, Subject

PROGRAM = """import hashlib, io, sys, cuda.tile as ct
from cuda.tile import compilation as cc
@ct.kernel(opt_level=int(sys.argv[2]))
def fill(x):
    ct.store(x, (0,), ct.full((4,), 100, ct.int32))
array = cc.ArrayConstraint(ct.int32, 1, index_dtype=ct.int32, stride_lower_bound_incl=0,
                           alias_groups=(), may_alias_internally=False)
signature = cc.KernelSignature([array], cc.CallingConvention.cutile_python_v1())
cubin = io.BytesIO()
cc.export_kernel(fill, [signature], cubin, gpu_code=sys.argv[1], output_format="cubin")
print(hashlib.sha256(cubin.getvalue()).hexdigest())"""


def subject():
    job = f"""{WITH_C_GATE}{PRELOAD_GATE}export CUDA_TILE_CACHE_DIR=$(mktemp -d ./cache.XXXXXX)
NVVM_IR_VER_CHK=1 {PYTHON} job.py sm_80 3"""
    # cuTile also runs tileiras to ask for its versions, which must pass the gate.
    gate = C_GATE.replace("pass_gate(void) {", "pass_gate(int count) {\n  if (count < 7) return;")
    return Subject(
        "fill",
        {"job.sh": job, "job.py": PROGRAM, "gate.c": gate % "tileiras"},
        [
            Edit("job.py", "100", "101", "source_changed", "job.py"),
            Edit("job.sh", "sm_80 3", "sm_80 1", "option_changed", "-O"),
            Edit("job.sh", "CHK=1", "CHK=0", "variable_changed", "NVVM_IR_VER_CHK"),
            Edit("job.sh", "sm_80", "sm_86", "gpu_changed"),
            Edit("job.sh", *MOVE_JOB, "path_changed"),
        ],
        Edit("job.sh", "sm_80", "sm_83"),
        library("cutile"),
    )
