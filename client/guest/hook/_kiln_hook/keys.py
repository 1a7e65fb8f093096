"""The key of an entry: named fields, so that a miss can say which of them has changed."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

# The kinds of field, as KeyField.Kind in proto/kiln/v1/messages.proto has them.
DERIVED, PATH, SOURCE, OPTION = "derived", "path", "source", "option"
FILE, VARIABLE, GPU, COMPILER = "file", "variable", "gpu", "compiler"

# A kind, the name by which the user knows the input, and a value that JSON can write. The name
# goes to the daemon, and the value does not.
Field = tuple[str, str, object]

# Raising this number stops all stored entries of all Python tools from answering.
_KEY_VERSION = 2
_MAX_NAME_LENGTH = 200


class Key(NamedTuple):
    digest: bytes
    # What the user calls the compile. A miss is compared with earlier compiles of this name.
    name: str
    # Launchers, timings and the like are counted apart from the tool's compiles.
    auxiliary: bool = False
    # Each field has a digest in place of its value.
    fields: tuple[tuple[str, str, str], ...] = ()


def each(kind: str, values: Mapping[str, object]) -> list[Field]:
    """A field for each item, as for variables or options."""
    return [(kind, name, values[name]) for name in sorted(values)]


def _digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value).encode()).digest()


def key_of(name: str, fields: Iterable[Field], *, auxiliary: bool = False) -> Key:
    """`fields` must hold all that the outputs depend on. client/relay/entries.h has their order."""
    digested = tuple((kind, label, _digest(value).hex()) for kind, label, value in fields)
    return Key(
        _digest([_KEY_VERSION, name, digested]), name[:_MAX_NAME_LENGTH], auxiliary, digested
    )
