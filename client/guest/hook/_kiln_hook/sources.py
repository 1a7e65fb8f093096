"""Hints that tell an edited file from a moved file, under the names that the user knows."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys
from collections.abc import Mapping

from . import files
from .entries import NotServed
from .keys import FILE, PATH, SOURCE, Field

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# How keys spell the places where a file's name is made up anew, or is a hash of its text.
_GENERATED = ("<temporary file", "<Inductor", "<generated", "<cache>")
_TOP_LEVEL_STATEMENT = re.compile(rb"^(?=[^\s#)\]}])", re.MULTILINE)
# A statement that defines a function or a constant.
_DEFINITION = re.compile(rb"""\b(def|lambda)\b|\A\w+ *(:.*)?= *([-\d."'(\[{]|True|False|None)""")


def name_of(keyed_path: str) -> str:
    """A file's name without its folder, so that the name is the same in another checkout."""
    has_no_lasting_name = keyed_path.startswith(_GENERATED)
    return "the generated source" if has_no_lasting_name else os.path.basename(keyed_path)


def place_of(keyed_path: str) -> list[Field]:
    """A hint of where a file is. Generated source has none, since its place is in no key."""
    is_generated = keyed_path.startswith("<")
    return [] if is_generated else [(PATH, f"the path of {name_of(keyed_path)}", keyed_path)]


def _definitions_in(text: bytes) -> str:
    """Leaves out a script's other statements, so that an option set there is not an edit too."""
    content, line = hashlib.sha256(), 1
    for statement in _TOP_LEVEL_STATEMENT.split(text):
        if _DEFINITION.search(statement):
            content.update(b"%d %b" % (line, statement))
        line += statement.count(b"\n")
    return content.hexdigest()


@functools.cache
def _digest(path: str, its_stamp: tuple[int, ...]) -> str:
    if not path.endswith(".py"):
        return files.digest(path)
    with open(path, "rb") as file:
        return _definitions_in(file.read())


def content_of(path: str) -> str | None:
    """Stands for a file's text in a hint. A stamp is trusted here, so this is never for a key."""
    if path == "<string>":
        command = getattr(sys, "orig_argv", [])
        texts = [text for flag, text in zip(command, command[1:]) if flag == "-c"]
        return _definitions_in(os.fsencode(texts[0])) if texts else None
    try:
        return _digest(path, files.stamp(path))
    except (OSError, NotServed):
        return None


def of_traced_files(keyed_paths: Mapping[str, str]) -> list[Field]:
    """Hints for the Python files that a framework has traced, given how the key has each path."""
    hints: list[Field] = []
    for path, keyed in keyed_paths.items():
        is_installed = "-packages/" in path or path.startswith(_STANDARD_LIBRARY)
        if (content := content_of(path)) is not None:
            hints.append((FILE if is_installed else SOURCE, name_of(keyed), content))
        hints += place_of(keyed)
    return hints


def of_named_files(digests: Mapping[str, object]) -> list[Field]:
    """Hints for the files that options name. A whole path could give away a variable's value."""
    return [(FILE, os.path.basename(path.rstrip("/")), digests[path]) for path in digests]
