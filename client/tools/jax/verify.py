"""Compares a stored executable with a fresh compile of it, for --verify.

XLA never serializes the same bytes twice: it numbers the modules of a process, and it writes maps
and object files in any order. So executables are compared as unordered trees of protobuf fields,
and a second compile shows which of their numbers vary.
"""

from __future__ import annotations

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator

from _kiln_hook.entries import NotComparable, Outputs
from _kiln_hook.files import ELF_MAGIC
from _kiln_hook.patching import Call
from _kiln_hook.varints import varint

from . import wire

# The protobuf field numbers that lead from the root message to a value.
_Path = tuple[int, ...]
_MAX_DEPTH = 64
# The maximum number of extra compiles. Code that varies may come out the same twice by chance.
_MAX_CONTROLS = 3


def host_outputs() -> Outputs:
    """Returns an extra output that records the number of cores, for `compare`.

    XLA divides a CPU executable's loops among the cores, so its code depends on their number,
    though any number of cores can run it.
    """
    return {"cores": b"%d" % len(os.sched_getaffinity(0))}


def _unpacked(outputs: Outputs) -> bytes:
    cache = sys.modules["jax._src.compilation_cache"]
    packed = cache.decompress_executable(outputs["executable"])
    return bytes(cache.extract_executable_and_time(packed)[0])


def _messages(serialized: bytes) -> tuple[bytes, bytes]:
    """Returns the header, which has the results' shapes and types, and XLA's own executable."""
    size, at = varint(serialized, 0)
    return serialized[at : at + size], serialized[at + size :]


def _children(value: int | bytes, path: _Path) -> list[tuple[int, int | bytes]]:
    """Returns the fields of a message. A number, text or code has none."""
    try:
        is_too_deep = len(path) >= _MAX_DEPTH
        return [] if isinstance(value, int) or is_too_deep else list(wire.fields(value))
    except ValueError:
        return []


def _leaves(value: int | bytes, path: _Path = ()) -> Iterator[tuple[_Path, int | bytes]]:
    children = _children(value, path)
    if not children:
        yield path, value
    for number, child in children:
        yield from _leaves(child, (*path, number))


def _digest(value: int | bytes, ignored: Collection[_Path], path: _Path = ()) -> bytes:
    """Returns a digest of a message that does not depend on the order of its fields."""
    children = _children(value, path)
    parts = [
        b"%d:%b" % (number, _digest(child, ignored, (*path, number)))
        for number, child in children
        if (*path, number) not in ignored
    ]
    is_message = bool(children) or value == b""
    return hashlib.sha256(b"".join(sorted(parts)) if is_message else repr(value).encode()).digest()


def _is_same(stored: bytes, fresh: bytes, compile_call: Call | None) -> bool:
    if _digest(stored, ()) == _digest(fresh, ()):
        return True
    if compile_call is None:
        raise NotComparable("Kiln did not see the compile, so it cannot repeat it")
    ours = Counter(_leaves(fresh))
    code = {path for path, value in ours if isinstance(value, bytes) and value[:4] == ELF_MAGIC}
    for _ in range(_MAX_CONTROLS):
        control = _messages(compile_call().serialize())[1]
        again = Counter(_leaves(control))
        varying = (ours - again) + (again - ours)
        ids = {path for path, value in varying if isinstance(value, int)}
        theirs, first, second = (_digest(each, ids) for each in (stored, fresh, control))
        if theirs in (first, second):
            return True
        theirs, *without_code = (_digest(each, ids | code) for each in (stored, fresh, control))
        if without_code[0] == without_code[1] != theirs:
            return False
        # The order of a loop's buffers in its machine code depends on XLA's heap.
        if first != second or any(value == b"while" for _, value in ours):
            raise NotComparable("XLA does not always give the same code for this function")
    return False


def compare(
    compile_call: Call | None, why_metadata_varies: str, stored: Outputs, fresh: Outputs
) -> list[str]:
    our_header, ours = _messages(_unpacked(fresh))
    try:
        their_header, theirs = _messages(_unpacked(stored))
    except Exception:
        return ["format"]
    if _digest(their_header, ()) != _digest(our_header, ()):
        return ["results' shapes and types"]
    if _is_same(theirs, ours, compile_call):
        return []
    if compile_call is not None and compile_call["backend"].platform != "cpu":
        raise NotComparable("XLA chooses a GPU's kernels by timing them")
    if why_metadata_varies:
        raise NotComparable(why_metadata_varies)
    if stored.get("cores") != fresh["cores"]:
        raise NotComparable("the executable was compiled for another number of cores")
    return ["executable"]
