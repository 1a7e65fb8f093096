"""Builds hints about source files, so that a miss can say whether a file was edited or moved.

The hints call each file by the name that the user knows.
"""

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
# How keyed paths start if the file's name is new in each run, or is a hash of its text.
_GENERATED = ("<temporary file", "<Inductor", "<generated", "<cache>")
_TOP_LEVEL_STATEMENT = re.compile(rb"^(?=[^\s#)\]}])", re.MULTILINE)
# A statement that defines a function or a constant.
_DEFINITION = re.compile(rb"""\b(def|lambda)\b|\A\w+ *(:.*)?= *([-\d."'(\[{]|True|False|None)""")


def name_of(keyed_path: str) -> str:
    """A file's name without its folder, so that the name is the same in another checkout."""
    has_no_lasting_name = keyed_path.startswith(_GENERATED)
    return "the generated source" if has_no_lasting_name else os.path.basename(keyed_path)


def place_of(keyed_path: str) -> list[Field]:
    """Returns a hint with a file's path, or no hint for generated source, whose path is unkeyed."""
    is_generated = keyed_path.startswith("<")
    return [] if is_generated else [(PATH, f"the path of {name_of(keyed_path)}", keyed_path)]


def _definitions_in(text: bytes) -> str:
    """Returns a digest of the statements in a Python file that define functions or constants.

    Other statements are left out, so that changing an option there is not also reported as an edit.
    """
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
    """Returns a digest of a file's text for a hint, or None if the file cannot be read.

    The digest is cached by the file's stamp, so it must never go into a key.
    """
    if path == "<string>":
        command = getattr(sys, "orig_argv", [])
        texts = [text for flag, text in zip(command, command[1:]) if flag == "-c"]
        return _definitions_in(os.fsencode(texts[0])) if texts else None
    try:
        return _digest(path, files.stamp(path))
    except (OSError, NotServed):
        return None


def of_traced_files(keyed_paths: Mapping[str, str]) -> list[Field]:
    """Returns hints for the Python files that a framework has traced.

    `keyed_paths` maps each file's path to its path in the key.
    """
    hints: list[Field] = []
    for path, keyed in keyed_paths.items():
        is_installed = "-packages/" in path or path.startswith(_STANDARD_LIBRARY)
        if (content := content_of(path)) is not None:
            hints.append((FILE if is_installed else SOURCE, name_of(keyed), content))
        hints += place_of(keyed)
    return hints


def of_named_files(digests: Mapping[str, object]) -> list[Field]:
    """Returns hints for the files that options name.

    Each hint has only the file's name, since a whole path could reveal a variable's value.
    """
    return [(FILE, os.path.basename(path.rstrip("/")), digests[path]) for path in digests]
