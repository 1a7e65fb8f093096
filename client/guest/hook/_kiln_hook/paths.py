"""Rewrites two kinds of path for keys: paths under --base-dir, and paths of generated files.

The relay applies the rules, which client/relay/program_paths.h describes.
"""

from __future__ import annotations

import functools
import os
import re
from contextlib import closing

from . import BASE_DIR
from .relay import Connection, Reply

_INDUCTORS_FOLDER = "<Inductor's folder>"


@functools.lru_cache(maxsize=4096)
def _ask(path: str, directory: str, temporary: str) -> Reply:
    folders = {"directory": os.fsencode(directory), "temporary": os.fsencode(temporary)}
    with closing(Connection()) as connection:
        return connection.ask({"type": "path", "path": os.fsencode(path), **folders})


def relative(path: str) -> str:
    """Makes a path under --base-dir relative to the working directory. Others are unchanged."""
    shortened = _ask(path, os.getcwd(), "")["relative"] if BASE_DIR else []
    return os.fsdecode(shortened[0]) if shortened else path


def is_generated(path: str) -> bool:
    """Whether this file or folder was made during this run, directly in a temporary folder."""
    return _ask(os.path.abspath(path), "/", os.environ.get("TMPDIR", ""))["generated"] == [b"1"]


def is_inductors(path: str) -> bool:
    return keyed_source(path).startswith(_INDUCTORS_FOLDER)


def keyed_source(path: str) -> str:
    """Returns a source file's path as keys spell it. A generated file's path starts with "<"."""
    folder, name = os.path.split(path)
    # Inductor names a file by the hash of its text. Its entries may name another machine's folder.
    if re.fullmatch(r"c[a-z2-7]{51}\.py", name) and os.path.basename(folder) == name[1:3]:
        return f"{_INDUCTORS_FOLDER}/{name[1:3]}/{name}"
    inductors_folder = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
    if inductors_folder and os.path.isabs(path):
        below = os.path.relpath(path, inductors_folder)
        if below.split(os.sep)[0] != os.pardir:
            return f"{_INDUCTORS_FOLDER}/{below}"
    if is_generated(path):
        return "<temporary file>"
    return f"<temporary folder>/{name}" if folder and is_generated(folder) else path


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] if escape[1] == b"\\" else bytes([int(escape[1], 16)])


def keyed_locations(mlir: str) -> tuple[str, dict[str, str]]:
    """Rewrites the file paths in MLIR's locations with `keyed_source`.

    Returns the new text, and a map from each file's path to its path in the key.
    """
    keyed_paths = {}
    # A file's name is a string that a line number follows. A quote within a string is \22.
    for spelt in sorted(set(re.findall(r'"([^"\n]+)":\d', mlir))):
        path = os.fsdecode(re.sub(rb"\\(\\|[0-9A-F]{2})", _unescaped, spelt.encode()))
        keyed = keyed_paths[path] = keyed_source(path)
        if keyed != path:
            mlir = mlir.replace(f'"{spelt}":', f'"{keyed}":')
    return mlir, keyed_paths
