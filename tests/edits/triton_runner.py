"""Runs the Triton program in each folder that stdin names, and prints what it made as JSON.

Importing Triton and letting it hash itself takes a second, so that is done once, and each program
runs in a fork.
"""

import contextlib
import hashlib
import io
import json
import os
import runpy
import shutil
import sys
import traceback
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

builds = []


def note_build(event, arguments):
    if event == "subprocess.Popen":
        words = [str(word) for word in arguments[1]]
        if any(word.startswith("--gpu-name") for word in words):
            builds.append(words[0])


def run_program(folder):
    cache = folder / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    os.chdir(folder)
    os.environ.update(json.loads(Path("variables.json").read_text()), TRITON_CACHE_DIR=str(cache))
    sys.path.insert(0, str(folder))
    sys.addaudithook(note_build)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(folder / "main.py"), run_name="__main__")
    made = {
        str(path.relative_to(cache)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in cache.glob("*/*")
    }
    return {"made": made, "printed": printed.getvalue(), "builds": len(builds)}


@triton.jit
def warm_up(p):
    tl.store(p, 0)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    for arch in (80, 90):
        source = triton.compiler.ASTSource(warm_up, {"p": "*i32"})
        triton.compile(source, target=GPUTarget("cuda", arch, 32))
    for line in sys.stdin:
        if os.fork() == 0:
            try:
                result = run_program(Path(line.strip()))
            except Exception:
                result = {"error": traceback.format_exc(limit=-1)}
            print(json.dumps(result), flush=True)
            os._exit(0)
        if status := os.wait()[1]:
            print(json.dumps({"error": f"the program ended with status {status}"}), flush=True)
