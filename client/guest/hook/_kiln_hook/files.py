"""Computes digests of the files that a compiler reads and the programs that it runs, for keys."""

from __future__ import annotations

import functools
import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from .entries import NotServed
from .relay import Connection

ELF_MAGIC = b"\x7fELF"
_MAX_FILES_IN_FOLDER = 1000
_BLOCK_BYTES = 1 << 20
_PIECE_BYTES = 8 << 20
_MAX_THREADS = 12


def _piece_digest(descriptor: int, start: int) -> bytes:
    content, block = hashlib.sha256(), memoryview(bytearray(_BLOCK_BYTES))
    for offset in range(start, start + _PIECE_BYTES, _BLOCK_BYTES):
        content.update(block[: os.preadv(descriptor, [block], offset)])
    return content.digest()


def digest(path: str) -> str:
    """Returns a digest of a file's whole content, or "absent" if there is no such file.

    Raises NotServed if the file cannot be read. A large file is read on several cores.
    """
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= _PIECE_BYTES:
                return hashlib.sha256(file.read()).hexdigest()
            of_piece = functools.partial(_piece_digest, file.fileno())
            with ThreadPoolExecutor(min(_MAX_THREADS, len(os.sched_getaffinity(0)))) as pool:
                pieces = b"".join(pool.map(of_piece, range(0, size, _PIECE_BYTES)))
            return f"{size}-{hashlib.sha256(pieces).hexdigest()}"
    except FileNotFoundError:
        return "absent"
    except OSError as problem:
        raise NotServed(f"{path} cannot be read: {problem.strerror}") from None


def stamp(path: str) -> tuple[int, ...]:
    """Returns a file's inode, size and ctime, which must never go into a key.

    A stamp tells whether an installed file has changed since this process read it.
    """
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_ctime_ns


def _tree_digest(path: str) -> object:
    if os.path.isfile(path):
        return digest(path)
    if not os.path.isdir(path):
        raise NotServed(f"an option names {path}, which is neither a file nor a folder")
    found: list[str] = []
    for folder, _, names in os.walk(path, followlinks=True):
        found += [os.path.join(folder, name) for name in names]
        if len(found) > _MAX_FILES_IN_FOLDER:
            raise NotServed(f"an option names {path}, which holds too many files to check")
    return [[os.path.relpath(each, path), _tree_digest(each)] for each in sorted(found)]


def named_in(option: str) -> dict[str, object]:
    """Returns a digest for each file or folder that an option, or any part of the option, names."""
    words = {option, *option.split(), *re.split(r"""[\s=,"']+""", option)}
    return {word: _tree_digest(word) for word in sorted(words) if os.path.exists(word)}


def program(path: str) -> str:
    """Returns a digest that identifies a compiler's executable, wherever it is installed.

    Raises NotServed if the file cannot be read, or is not an ELF file.
    """
    try:
        return _program(path, stamp(path))
    except OSError as problem:
        raise NotServed(f"{path} cannot be run: {problem.strerror}") from None


@functools.cache
def _program(path: str, its_stamp: tuple[int, ...]) -> str:
    """These files are large, so the relay reads each once for all the processes of a machine."""
    with open(path, "rb") as file:
        if file.read(len(ELF_MAGIC)) != ELF_MAGIC:
            raise NotServed(f"{path} is a script, so Kiln cannot tell what it runs")
    question = {"path": os.fsencode(os.path.realpath(path)), "stamp": " ".join(map(str, its_stamp))}
    with closing(Connection()) as connection:
        found = connection.ask({"type": "digest", **question})["digest"]
    return found[0].decode() if found else digest(path)
