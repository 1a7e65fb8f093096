"""Finds every header that NVRTC might read for a source.

Warp's NVRTC runs in the program, where Kiln cannot watch it. So each `#include` and each
`__has_include` is followed, whether or not a condition skips it, into every folder that may be
searched. A source that names a header in any other way is not served.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from _kiln_hook.entries import NotServed

_SPLICE = re.compile(rb"\\[ \t]*\r?\n")
_GAP = rb"(?:[ \t\f\v]|/\*(?:[^*]|\*(?!/))*\*/)*"
_DIRECTIVE = re.compile(rb"[#%]:?" + _GAP + rb"(?:include_next|include|import|embed)\b" + _GAP)
_QUESTION = re.compile(rb"__has_(?:include_next|include|embed)\b" + _GAP + rb"(\(?)" + _GAP)
# What precedes the word where a source only asks whether the compiler has `__has_include`.
_TEST_FOR_SUPPORT = re.compile(rb"(defined\s*\(?|#\s*(ifn?def|endif\s*/[/*]))\s*$")
_NAME = re.compile(rb'"[^"\n]+"|<[^>\n]+>')
_TIMES = (b"__DATE__", b"__TIME__", b"__TIMESTAMP__")
_WORDS_FOR_PATHS = (b"__FILE__", b"__BASE_FILE__", b"__builtin_FILE", b"source_location")
# NVRTC also tries this suffix for a name that has none, such as <vector>.
_STANDARD_SUFFIX = ".stdh"


class Text(NamedTuple):
    digest: str
    # The included names, each with its quotes or its angle brackets.
    includes: tuple[str, ...]
    asks_for_path: bool


_texts: dict[str, Text] = {}


def _start_of_line(text: bytes, match: re.Match[bytes]) -> bytes:
    start = max(text.rfind(b"\n", 0, match.start()), 0)
    return text[start : match.start()].rpartition(b"\r")[2].strip().removeprefix(b"\xef\xbb\xbf")


def _places_of_names(text: bytes) -> Iterator[int]:
    for match in _DIRECTIVE.finditer(text):
        before = _start_of_line(text, match)
        if not before or before.endswith(b"*/"):
            yield match.end()
    for match in _QUESTION.finditer(text):
        if match[1] or not _TEST_FOR_SUPPORT.search(_start_of_line(text, match)):
            yield match.end()


def _scanned(content: bytes, shown_as: str) -> Text:
    digest = hashlib.sha256(content).hexdigest()
    if digest not in _texts:
        text = _SPLICE.sub(b"", content)
        if any(word in text for word in _TIMES):
            raise NotServed(f"{shown_as} uses the date or the time")
        names = [_NAME.match(text, at) for at in _places_of_names(text)]
        if not all(names):
            raise NotServed(f"{shown_as} names a header through a macro")
        includes = tuple(os.fsdecode(name[0]) for name in names if name)
        _texts[digest] = Text(digest, includes, any(word in text for word in _WORDS_FOR_PATHS))
    return _texts[digest]


class Headers:
    def __init__(self, source: bytes, folders: Sequence[str]) -> None:
        self._folders = folders
        self.source = _scanned(source, "the module")
        # Each path that may be looked at, with None if no file is there.
        self.texts: dict[str, Text | None] = {}
        # The outcome of each look-up, in order, for a key. It contains no paths.
        self.found: list[object] = []
        self._numbers: dict[tuple[int, int], int] = {}
        self._followed: set[tuple[int, str]] = set()
        # Warp gives NVRTC only the source's name, which puts the source in the working directory.
        self._follow(self.source, os.getcwd())

    def _follow(self, text: Text, own_folder: str) -> None:
        self.found.append(text.digest)
        for include in text.includes:
            name = include[1:-1]
            folders = [own_folder, *self._folders] if include[0] == '"' else self._folders
            suffixes = [""] if "." in os.path.basename(name) else ["", _STANDARD_SUFFIX]
            for folder in folders:
                for suffix in suffixes:
                    self._look_at(os.path.join(folder, name + suffix))

    def _look_at(self, path: str) -> None:
        if not os.path.isfile(path):
            if os.path.exists(path) and not os.path.isdir(path):
                raise NotServed(f"{path} is not a regular file")
            self.texts[path] = None
            self.found.append(None)
            return
        try:
            status = os.stat(path)
            text = self.texts.get(path)
            if text is None:
                with open(path, "rb") as file:
                    text = self.texts[path] = _scanned(file.read(), os.path.basename(path))
        except OSError as problem:
            raise NotServed(f"{path} cannot be read: {problem.strerror}") from None
        # To `#pragma once`, it matters whether two paths lead to one file.
        number = self._numbers.setdefault((status.st_dev, status.st_ino), len(self._numbers))
        self.found.append(number)
        folder = os.path.dirname(path)
        if (place := (number, os.path.realpath(folder))) not in self._followed:
            self._followed.add(place)
            self._follow(text, folder)
