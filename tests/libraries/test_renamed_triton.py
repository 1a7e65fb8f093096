"""Triton under another package name, in one process with the real Triton."""

import json
import sys
import tempfile

from harness import GUEST_ENV, ROOT, run, write
from kiln_run import counts, kiln_run, library

PACKAGES = ("triton", "tokenspeed_triton")
# Both packages compile one function, at one line of one file.
PROGRAM = """
import hashlib, importlib, sys

def fill(out):
    tl.store(out + tl.arange(0, 128), 7)

packages = [importlib.import_module(name) for name in sys.argv[2:]]
if sys.argv[1] == "watched":
    packages[-1].knobs.propagate_env = False
    packages[-1].knobs.compilation.always_compile = True
for triton in packages:
    tl = triton.language
    source = triton.compiler.ASTSource(triton.jit(fill), {"out": "*i32"})
    kernel = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32))
    print(hashlib.sha256(kernel.asm["cubin"]).hexdigest(), kernel.metadata.triton_version)
"""


def variables():
    return {**library("tokenspeed"), "TRITON_CACHE_DIR": tempfile.mkdtemp(dir=".")}


def test_each_package_gets_its_own_kernels_and_has_its_own_settings():
    job = [sys.executable, write("job.py", PROGRAM)]

    def served(*arguments, flags=()):
        printed, said, tally = kiln_run([*job, *arguments], *flags, env=variables())
        assert said == []
        return printed, counts(tally, "triton")

    plain = run(*job, "", *PACKAGES, env={**GUEST_ENV, **variables()}).stdout
    real, renamed = plain.splitlines(keepends=True)
    assert real != renamed
    assert served("", "triton") == (real, (1, 0, 0))
    assert served("", *PACKAGES) == (plain, (1, 1, 0))
    assert served("", *PACKAGES[::-1], flags=["--require-hit"]) == (renamed + real, (0, 2, 0))
    assert served("watched", *PACKAGES) == (plain, (0, 1, 1))


def test_each_package_gets_its_own_timings(fake_gpus):
    def timed(*packages, flags=()):
        steps = [json.dumps({"package": name, "warps": [4, 8]}) for name in packages]
        command = [sys.executable, ROOT / "tests/triton_tuner_job.py", *steps]
        printed = kiln_run(command, *flags, env=variables())[0]
        return [result["timed"] for result in json.loads(printed)]

    assert timed(*PACKAGES) == [[4, 8], [4, 8]]
    assert timed(*PACKAGES, flags=["--require-hit"]) == [[], []]
