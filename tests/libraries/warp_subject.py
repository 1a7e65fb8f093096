"""Warp's job for the conformance suite."""

from kiln_run import library
from subjects import GATE, PYTHON, Edit, Subject

PROGRAM = f"""{GATE}
import hashlib, pathlib, sys, warp as wp
wp.config.log_level = wp.LOG_ERROR
wp.config.use_precompiled_headers = False
wp.init()
core = wp._src.context.runtime.core
real = core.wp_cuda_compile_program
core.wp_cuda_compile_program = lambda *arguments: pass_gate() or real(*arguments)
@wp.func_native('#include "tile_size.h"\\nreturn TILE + 100;')
def number() -> int: ...
@wp.kernel(enable_backward=False)
def fill(x: wp.array(dtype=int)):
    x[0] = number()
wp.set_module_options({{"fuse_fp": sys.argv[2] == "fused"}})
wp.compile_aot_module(fill.module, arch=int(sys.argv[1]), use_ptx=True)
(ptx,) = pathlib.Path(wp.config.kernel_cache_dir).rglob("*.ptx")
print(hashlib.sha256(ptx.read_bytes()).hexdigest())"""


def subject():
    job = f"""export WARP_CACHE_PATH=$(mktemp -d ./cache.XXXXXX)
NVVM_IR_VER_CHK=1 {PYTHON} job.py 80 fused"""
    return Subject(
        "__main__",
        {"job.sh": job, "job.py": PROGRAM, "tile_size.h": "#define TILE 64\n"},
        [
            Edit("job.py", "100", "101", "source_changed"),
            Edit("tile_size.h", "64", "32", "file_changed", "tile_size.h"),
            Edit("job.sh", "fused", "plain", "option_changed", "fuse_fp"),
            Edit("job.sh", "CHK=1", "CHK=0", "variable_changed", "NVVM_IR_VER_CHK"),
            Edit("job.sh", " 80 ", " 86 ", "gpu_changed"),
        ],
        Edit("job.py", "100", "undefined"),
        library("warp"),
    )
