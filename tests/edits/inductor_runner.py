"""Runs programs that use torch.compile, each in a fork of one process that is warmed up.

Reads a folder from each line of stdin, runs `main` of the program.py there, and prints a line of
JSON. Each program starts with no graph in Inductor's cache folder. The C++ objects there are named
by their source, so they are kept, which saves most of the time.
"""

import gc
import json
import os
import runpy
import shutil
import sys
import traceback
from pathlib import Path

# PyTorch would import some of these in each fork.
import networkx  # noqa: F401
import torch
import torch.distributed.tensor.experimental
from torch._dynamo.utils import counters
from torch._inductor.compile_fx import FxCompile

CACHE = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])


def warm_up():
    """Does the imports, the hashing of PyTorch and the tracing of patterns once for all."""
    # There is no backward here, since autograd's threads would not survive the fork.
    with torch._inductor.config.patch(fx_graph_remote_cache=False):
        torch.compile(lambda x: x @ x)(torch.ones(4, 4))
    torch._dynamo.reset()
    torch._inductor.codecache.PyCodeCache.cache_clear()
    counters.clear()
    FxCompile._compile_stats.clear()
    gc.freeze()


def run(folder):
    os.chdir(folder)
    sys.path.insert(0, folder)
    try:
        answer = runpy.run_path(os.path.join(folder, "program.py"))["main"]()
    except Exception:
        return {"error": traceback.format_exc()[-3000:]}
    return {
        "answer": answer,
        "lowered": sum(each.codegen_and_compile for each in FxCompile._compile_stats.values()),
        "autograd_hits": counters["aot_autograd"]["autograd_cache_hit"],
    }


def empty_the_cache():
    for name in ("fxgraph", "aotautograd"):
        shutil.rmtree(CACHE / name, ignore_errors=True)
    for generated in CACHE.glob("??/*.py"):
        generated.unlink()


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    warm_up()
    for line in sys.stdin:
        empty_the_cache()
        if (child := os.fork()) == 0:
            print(json.dumps(run(line.strip())), flush=True)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            print(json.dumps({"error": f"it ended with status {status}"}), flush=True)
    # Python's orderly exit would take seconds.
    os._exit(0)
