"""Finds Kiln's native programs, and implements the wheel's `kiln` and `kilnd` commands."""

import os
import shutil
import signal
import sys
from pathlib import Path

from ._errors import ServiceError


def prefix() -> Path:
    """Returns the folder that holds bin/kiln: in the wheel, or else above the `kiln` on PATH."""
    bundled = Path(__file__).parent / "_native"
    if bundled.is_dir():
        return bundled
    found = shutil.which("kiln")
    if found is None:
        raise ServiceError("FAILED_PRECONDITION", "the kiln program is not on PATH")
    return Path(found).resolve().parent.parent


def _become(name: str) -> None:
    # Python ignores these signals, and a program that `kiln run` starts must not inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(prefix() / "bin" / name)
    # os.environ is not the original environment: Python adds LC_CTYPE to it in the C locale.
    given = Path("/proc/self/environ").read_bytes().split(b"\0")
    variables = dict(entry.split(b"=", 1) for entry in given if entry.find(b"=") > 0)
    os.execve(program, [program, *sys.argv[1:]], variables)


def kiln() -> None:
    _become("kiln")


def kilnd() -> None:
    _become("kilnd")
