"""The two kinds of path that a key does not hold as they are. See client/relay/program_paths.h."""

from __future__ import annotations

import ctypes
import os
import re
import stat
import struct

from . import BASE_DIR, RELAY_SOCKET


def relative(path: str) -> str:
    """A path under --base-dir, made relative to the working directory. Any other is unchanged."""
    if not BASE_DIR or not os.path.isabs(path):
        return path
    real_base = os.path.realpath(BASE_DIR)
    for base in (BASE_DIR, real_base):
        below = os.path.relpath(path, base)
        if below.split(os.sep)[0] != os.pardir:
            shortened = os.path.relpath(os.path.join(real_base, below))
            # After a link, ".." leads elsewhere than its text says.
            if os.path.realpath(shortened) == os.path.realpath(path):
                return shortened
    return path


def _birth_time(path: str) -> int | None:
    """In nanoseconds. None where the file system keeps no such time."""
    at_cwd, no_follow, wants_birth, birth_offset = -100, 0x100, 0x800, 80
    status = ctypes.create_string_buffer(256)
    failed = ctypes.CDLL(None).statx(at_cwd, os.fsencode(path), no_follow, wants_birth, status)
    if failed or not struct.unpack_from("=I", status)[0] & wants_birth:
        return None
    seconds, nanoseconds = struct.unpack_from("=qI", status, birth_offset)
    return int(seconds * 10**9 + nanoseconds)


def _was_made_after(path: str, time: int) -> bool:
    if (born := _birth_time(path)) is not None:
        return born > time
    # Without birth times, a folder is known to be old by the old files in it.
    status = os.lstat(path)
    names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else []
    return status.st_ctime_ns > time and all(_was_made_after(f"{path}/{x}", time) for x in names)


def _is_temporary_folder(folder: str) -> bool:
    as_tmp = stat.S_ISVTX | stat.S_IWOTH
    named = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    return os.stat(folder).st_mode & as_tmp == as_tmp or os.path.realpath(folder) == named


def is_generated(path: str) -> bool:
    """Whether this file or folder was made during this run, directly in a temporary folder."""
    try:
        path = os.path.abspath(path)
        # `kiln run` makes its socket just before it starts the program.
        started = os.stat(RELAY_SOCKET).st_ctime_ns
        was_removed = os.path.basename(path).startswith("tmp") and not os.path.lexists(path)
        is_temporary = _is_temporary_folder(os.path.dirname(path))
        return is_temporary and (was_removed or _was_made_after(path, started))
    except OSError:
        return False


def keyed_source(path: str) -> str:
    """A source file's path as a key holds it. For generated source, that starts with "<"."""
    folder, name = os.path.split(path)
    # Inductor names a file by the hash of its text. Its entries may name another machine's folder.
    if re.fullmatch(r"c[a-z2-7]{51}\.py", name) and os.path.basename(folder) == name[1:3]:
        return f"<Inductor's folder>/{name[1:3]}/{name}"
    inductors_folder = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
    if inductors_folder and os.path.isabs(path):
        below = os.path.relpath(path, inductors_folder)
        if below.split(os.sep)[0] != os.pardir:
            return f"<Inductor's folder>/{below}"
    if is_generated(path):
        return "<temporary file>"
    return f"<temporary folder>/{name}" if folder and is_generated(folder) else path


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] if escape[1] == b"\\" else bytes([int(escape[1], 16)])


def keyed_locations(mlir: str) -> tuple[str, dict[str, str]]:
    """MLIR's text without the places of generated source, and `keyed_source` for each file."""
    keyed_paths = {}
    # A file's name is a string that a line number follows. A quote within a string is \22.
    for spelt in sorted(set(re.findall(r'"([^"\n]+)":\d', mlir))):
        path = os.fsdecode(re.sub(rb"\\(\\|[0-9A-F]{2})", _unescaped, spelt.encode()))
        keyed = keyed_paths[path] = keyed_source(path)
        if keyed != path:
            mlir = mlir.replace(f'"{spelt}":', f'"{keyed}":')
    return mlir, keyed_paths
