"""Compares a stored kernel with a fresh compile of it, for --verify."""

from __future__ import annotations

import re
import struct

from _kiln_hook.entries import NotComparable, Outputs, differing_parts

# Where the text of a stage names a source file: in MLIR, in LLVM's IR, and three ways in PTX.
_FILE_NAMES = re.compile(
    rb'"[^"\n]+":(?=\d)|!DIFile\(.*|^\s*\.file\s.*|//.*|^\s*\.section\s+\.debug(?s:.*)', re.M
)
_NO_BITS = 8


def _sections(cubin: bytes) -> list[tuple[bytes, bytes]]:
    """Returns the name and the content of each ELF section."""
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", cubin, 0x28)
    headers = [struct.unpack_from("<II16xQQ", cubin, table + i * entry_size) for i in range(count)]
    names = cubin[headers[names_index][2] :]
    return [
        (names[name : names.index(0, name)], b"" if kind == _NO_BITS else cubin[at : at + size])
        for name, kind, at, size in headers
    ]


def code_in(cubin: bytes) -> list[tuple[bytes, bytes]]:
    """Returns the sections that do not depend on the source's path or modification time."""
    return [section for section in _sections(cubin) if not re.search(b"debug|tab$", section[0])]


def _without_file_times(cubin: bytes) -> list[tuple[bytes, bytes]]:
    """Returns the sections without the line table's header and relocations.

    Some releases of ptxas put each source file's time and size in that header.
    """
    return [
        (name, content[10 + struct.unpack_from("<6xI", content)[0] :])
        if name.endswith(b".debug_line")
        else (name, content)
        for name, content in _sections(cubin)
        if not re.search(rb"\.rela?\.debug_line", name)
    ]


def _without_file_names(outputs: Outputs) -> dict[str, object]:
    return {
        stage: code_in(output) if stage == "cubin" else _FILE_NAMES.sub(b"", output)
        for stage, output in outputs.items()
    }


def _only_times_differ(stored: Outputs, fresh: Outputs) -> bool:
    try:
        theirs, ours = stored["cubin"], fresh["cubin"]
        has_same_sections = _sections(theirs) == _sections(ours)
        return not has_same_sections and _without_file_times(theirs) == _without_file_times(ours)
    except (KeyError, IndexError, ValueError, struct.error):
        return False


def compare_kernels(stored: Outputs, fresh: Outputs, *, is_generated: bool) -> list[str]:
    """Returns the names of the outputs that differ.

    For generated source, file names are ignored, since the first compile may have had another path.
    """
    if not is_generated:
        differing = differing_parts(dict, stored, fresh)
        return [] if differing == ["cubin"] and _only_times_differ(stored, fresh) else differing
    differing = differing_parts(_without_file_names, stored, fresh)
    has_assertion = b"assertFile" in fresh.get("llir", b"")
    if differing and has_assertion and set(differing) <= {"llir", "ptx", "cubin"}:
        raise NotComparable("an assertion in the kernel holds the path of generated source")
    return differing
