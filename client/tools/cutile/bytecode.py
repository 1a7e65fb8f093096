"""Reads Tile IR's bytecode, in order to find the paths of the sources among its strings."""

from __future__ import annotations

import hashlib
import os
import re
import struct

from _kiln_hook import paths
from _kiln_hook.varints import varint

_HEADER_BYTES = 12
_END, _STRINGS = 0, 1
# This bit of a section's id says that an alignment follows its size.
_IS_ALIGNED = 0x80


def _aligned(at: int, alignment: int) -> int:
    return at + -at % alignment


def _strings_in(section: bytes) -> list[str]:
    count, at = varint(section, 0)
    at = _aligned(at, 4)
    starts = struct.unpack_from(f"<{count}I", section, at)
    text = section[at + 4 * count :]
    return [os.fsdecode(text[start:end]) for start, end in zip(starts, [*starts[1:], len(text)])]


class Bytecode:
    def __init__(self, content: bytes) -> None:
        rest, at = hashlib.sha256(content[:_HEADER_BYTES]), _HEADER_BYTES
        self.strings: list[str] = []
        while (kind := content[at]) != _END:
            size, at = varint(content, at + 1)
            alignment, at = varint(content, at) if kind & _IS_ALIGNED else (1, at)
            at = _aligned(at, alignment)
            section, at = content[at : at + size], at + size
            if kind & ~_IS_ALIGNED == _STRINGS:
                self.strings += _strings_in(section)
            else:
                rest.update(b"%d %d %b" % (kind, size, section))
        rest.update(content[at + 1 :])
        self._digest_of_rest = rest.hexdigest()
        # Debug information has each source's path whole, and also as a folder and a file name.
        known = set(self.strings)
        sources = [each for each in self.strings if each and known >= set(os.path.split(each))]
        # How a key spells the path of each source.
        self.keyed_paths = {
            path: paths.keyed_source(path) for path in sources if os.path.isfile(path)
        }
        self.generated = [path for path, keyed in self.keyed_paths.items() if keyed != path]

    def keyed(self) -> object:
        """Returns the whole bytecode for a key, except for the location of generated source."""
        strings = self.strings
        for path in self.generated:
            keyed = self.keyed_paths[path]
            spellings = dict(zip([path, *os.path.split(path)], [keyed, *os.path.split(keyed)]))
            # The symbol of a function that the kernel calls is NAME@STEM:LINE:COLUMN.
            stem, keyed_stem = (f"@{_stem_of(each)}:" for each in (path, keyed))
            strings = [spellings.get(each, each).replace(stem, keyed_stem) for each in strings]
        return [self._digest_of_rest, strings]


def _stem_of(path: str) -> str:
    return re.sub(r"\W", "_", os.path.splitext(os.path.basename(path))[0], flags=re.ASCII)
