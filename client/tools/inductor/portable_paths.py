"""Makes the paths in Inductor's entries portable: those in stack traces and its cache folder.

Keys and entries hold each path under a portable name. The process that loads an entry puts its own
paths back, so a hit never mentions or uses the folders of the process that stored the entry.
"""

from __future__ import annotations

import io
import os
import pickle
import re
from typing import Any

from _kiln_hook import files, paths, sources
from _kiln_hook.keys import Field

from .foreign_code import loaded

# Stack traces and printed graphs name a file in these two ways.
_SOURCE_FILE = r'(?<=File ")[^"\n]+(?=", line )|(?<=File: )[^\n]+?(?=:\d)'
_CACHE = "<cache>/"


def cache_folder() -> str:
    """Returns the path of Inductor's cache folder, with a trailing slash."""
    return os.path.join(loaded("torch._inductor.runtime.cache_dir_utils").cache_dir(), "")


def _is_generated(path: str) -> bool:
    while os.path.isabs(path) and path != os.path.dirname(path):
        if paths.is_generated(path):
            return True
        path = os.path.dirname(path)
    return False


def _portable_name(path: str) -> str:
    installed = os.path.join(loaded("torch").__path__[0], "")
    for folder, name in ((cache_folder(), _CACHE), (installed, "<torch>/")):
        if path.startswith(folder):
            return name + path.removeprefix(folder)
    # FX numbers the code that it generates, and a process that hits generates less.
    if path.startswith("<eval_with_key>"):
        return "<eval_with_key>"
    shortened = paths.relative(path)
    if shortened == path and _is_generated(path):
        return f"<generated {files.digest(path)}>"
    return shortened


class Paths:
    """Converts between the paths in one graph and their portable names."""

    def __init__(self, stack_traces: list[str]) -> None:
        self._traces = "\0".join(stack_traces)
        found = set(re.findall(_SOURCE_FILE, self._traces))
        self._names = {path: _portable_name(path) for path in sorted(found)}

    def hints(self) -> list[Field]:
        """Returns hints for the traced files. PyTorch's own files are covered by its release."""
        names = self._names.items()
        traced = {path: name for path, name in names if not name.startswith(("<torch>", "<eval"))}
        return sources.of_traced_files(traced)

    def portable_traces(self) -> str:
        return re.sub(_SOURCE_FILE, lambda match: self._names[match[0]], self._traces)

    def dumps(self, value: Any) -> bytes:
        """Pickles a value. A string with paths becomes a list that alternates text and names."""
        folder = cache_folder()
        names = {**self._names, folder: _CACHE}
        pattern = re.compile(f"({_SOURCE_FILE}|{re.escape(folder)})")

        class Pickler(pickle.Pickler):
            def persistent_id(self, text: Any) -> bytes | None:
                if type(text) is not str or not ("File" in text or folder in text):
                    return None
                pieces = pattern.split(text)
                pieces[1::2] = [names.get(path, path) for path in pieces[1::2]]
                return pickle.dumps(pieces)

        stream = io.BytesIO()
        with loaded("torch.utils._python_dispatch")._disable_current_modes():
            Pickler(stream).dump(value)
        return stream.getvalue()

    def loads(self, data: bytes) -> Any:
        own = {_CACHE: cache_folder(), **{name: path for path, name in self._names.items()}}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, identity: bytes) -> str:
                pieces = pickle.loads(identity)
                pieces[1::2] = [own.get(name, name) for name in pieces[1::2]]
                return "".join(pieces)

        with loaded("torch.utils._python_dispatch")._disable_current_modes():
            return Unpickler(io.BytesIO(data)).load()
