"""What the tests of `kiln run` share."""

import contextlib
import hashlib
import json
import os
import pty
import re
import select
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import EMPTY_KERNEL, GUEST_ENV, RELEASE, ROOT, Release, cli, missing_tool, run, write

DRIVER = ROOT / "tests/direct_nvrtc.py"
ARCH = "-arch=sm_80"
# Of the CUDA major release that this run's is not.
OTHER = Release("13.0" if RELEASE.name.startswith("12.") else "12.9")


def driver(library, cases):
    """The command that compiles the cases. A bare name finds the library that --nvrtc gave."""
    text = json.dumps(cases)
    name = f"cases-{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
    return [sys.executable, DRIVER, library, name if Path(name).exists() else write(name, text)]


def one_compile(nvrtc, source=EMPTY_KERNEL, options=()):
    return driver(nvrtc.name, [{"source": source, "options": [ARCH, *options]}])


def kiln_run(command, *flags, env=None, **settings):
    """Returns what the command printed, Kiln's own lines, and its last line as JSON."""
    result = cli(
        "run", "--json", *flags, "--", *command, env={**GUEST_ENV, **(env or {})}, **settings
    )
    lines = result.stderr.splitlines()
    (tally,) = (json.loads(line) for line in lines if line.startswith('{"compiles"'))
    return result.stdout, [line for line in lines if line.startswith("kiln:")], tally


def as_gpu(gpu, command, **settings):
    """Returns what the command printed under --as, and the report."""
    printed, _, tally = kiln_run(command, "--as", gpu, **settings)
    return printed, tally["as_gpu"]


def _compute_capabilities():
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    listed = run(*query, status=None).stdout if shutil.which(query[0]) else ""
    return re.findall(r"^\d+\.\d+$", listed, re.MULTILINE)


_GPUS = _compute_capabilities()
needs_gpu = pytest.mark.skipif(not _GPUS, reason="there is no GPU")
needs_hopper = pytest.mark.skipif(_GPUS[:1] != ["9.0"], reason="there is no Hopper GPU")


def through_kiln(nvrtc, command, *flags, **settings):
    """As kiln_run, with compiles, hits and fall-backs. `nvrtc` is for --nvrtc, or None."""
    named = ["--nvrtc", nvrtc] if nvrtc else []
    printed, said, tally = kiln_run(command, *named, *flags, **settings)
    return printed, said, (tally["compiles"], tally["hits"], tally["fall_backs"])


def build_c(name, source, *flags):
    run("cc", "-std=gnu11", "-fPIC", write(f"{name}.c", source), *flags, "-ldl", "-o", name)
    return Path(name).absolute()


def framework(name):
    """The variables that give a Python the wheels that ./dev unpacked under this name."""
    if os.environ.get("KILN_TEST_NEWEST") and name in ("triton-current", "jax", "torch"):
        name = f"{name.removesuffix('-current')}-newest"
    folder = RELEASE.folder.parent / name
    if not folder.is_dir():
        pytest.skip(f"{name} is not there; ./dev fetches it")
    return {"PYTHONPATH": f"{folder}:{RELEASE.folder}"}


def library(*names):
    """As `framework`, for JIT libraries. They get PyTorch, and CUDA's programs on PATH."""
    folders = [RELEASE.folder.parent / name for name in names]
    for folder in folders:
        if not folder.is_dir():
            missing_tool(f"{folder.name} is not there; ./dev libraries fetches it")
    toolkit = RELEASE.folder / "nvidia/cu13"
    return {
        "PYTHONPATH": ":".join([*map(str, folders), framework("torch")["PYTHONPATH"]]),
        "PATH": f"{toolkit / 'bin'}:{os.environ['PATH']}",
        "CUDA_HOME": str(toolkit),
    }


# The fields of `counts` for launchers, timings and the like.
OTHERS = ("other_builds", "other_hits")


def processes_that_compiled(trace, name):
    events = json.loads(Path(trace).read_text())["traceEvents"]
    return {event["pid"] for event in events if event["name"] == f"compile {name}"}


def counts(tally, tool, fields=("compiles", "hits", "fall_backs")):
    return tuple(tally["tools"][tool][field] for field in fields)


@contextlib.contextmanager
def on_a_terminal(*command):
    """Gives a function that types some text, and waits for other text to be shown."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(command[0], command)

    def converse(typed, awaited):
        os.write(terminal, typed.encode())
        shown = ""
        while awaited not in shown:
            assert select.select([terminal], [], [], 20)[0], shown
            shown += os.read(terminal, 4096).decode()
        return shown

    try:
        yield converse
    finally:
        os.close(terminal)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
