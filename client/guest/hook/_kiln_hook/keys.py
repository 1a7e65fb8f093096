"""Builds the key of an entry from named fields, so that a miss can say which field changed."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

# The kinds of field, as KeyField.Kind in proto/kiln/v1/messages.proto has them.
DERIVED, PATH, SOURCE, OPTION = "derived", "path", "source", "option"
FILE, VARIABLE, GPU, COMPILER = "file", "variable", "gpu", "compiler"

# A field is a kind, the name by which the user knows the input, and a value that JSON can write.
# The name goes to the daemon, and the value does not.
Field = tuple[str, str, object]

# Raising this number invalidates the stored entries of all Python tools.
_KEY_VERSION = 2
_MAX_NAME_LENGTH = 200
# A longer value goes to the relay as a digest.
_MAX_VALUE_LENGTH = 200


class Key(NamedTuple):
    digest: bytes
    # What the user calls the compile. A miss is compared with earlier compiles of this name.
    name: str
    # Launchers, timings and the like are counted apart from the tool's compiles.
    auxiliary: bool = False
    # The fields and the hints, each with its value as text.
    fields: tuple[tuple[str, str, str], ...] = ()


def each(kind: str, values: Mapping[str, object]) -> list[Field]:
    """Returns a field for each item of `values`, such as variables or options, sorted by name."""
    return [(kind, name, values[name]) for name in sorted(values)]


def best_effort(find_hints: Callable[..., list[Field]]) -> Callable[..., list[Field]]:
    """Decorates a function that finds hints, so that it returns no hints if it raises.

    Such a failure makes the reason for a miss vaguer, but never prevents a hit.
    """

    @functools.wraps(find_hints)
    def find(*arguments: Any, **keywords: Any) -> list[Field]:
        try:
            return find_hints(*arguments, **keywords)
        except Exception:
            return []

    return find


def _as_text(field: Field) -> tuple[str, str, str]:
    kind, name, value = field
    text = json.dumps(value)
    is_long = len(text) > _MAX_VALUE_LENGTH
    return kind, name, "#" + hashlib.sha256(text.encode()).hexdigest() if is_long else text


def key_of(
    name: str,
    fields: Iterable[Field],
    *,
    hints: Iterable[Field] = (),
    shown_as: str = "",
    auxiliary: bool = False,
) -> Key:
    """Returns the key of `name` and `fields`, which must hold all that the outputs depend on.

    `hints` only explain a miss, and never cause one. They name the inputs from which a DERIVED
    field is computed. `shown_as` replaces `name` in what the user sees, for an entry that compiles
    with different names may share. client/relay/entries.h says how the fields are compared with
    those of another caller.
    """
    keyed = list(map(_as_text, fields))
    digest = hashlib.sha256(json.dumps([_KEY_VERSION, name, keyed]).encode()).digest()
    shown = (shown_as or name)[:_MAX_NAME_LENGTH]
    return Key(digest, shown, auxiliary, (*keyed, *map(_as_text, hints)))
