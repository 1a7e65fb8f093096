"""The C modules that Triton builds: its launchers, its driver's bindings and a program's own.

The hook stands in front of the compiler's command. The key has the preprocessor's output, the
options, the compiler's programs and what the linker reads. So a hit needs the compiler too.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

from _kiln_hook import files, paths
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import DERIVED, Key, key_of
from _kiln_hook.patching import Call, wrap

from . import c_compiler, tool
from .switches import is_on

# Stands for the source's folder where that is a temporary one.
_SOURCE_FOLDER = b"<temporary folder>"
_LAUNCHER = "__triton_launcher."

# By the lines and settings that were preprocessed: the digest, and the stamps of what was read.
_launcher_headers: dict[str, tuple[str, dict[str, tuple[int, ...]]]] = {}


def _headers_digest(compiler: str, lines: str, options: list[str]) -> str | None:
    """The declarations and the macros that a launcher's first lines give.

    Up to 3.6 Triton builds a launcher for each signature. All include the same installed headers,
    so a process preprocesses those again only if one of them, or one of their folders, changes.
    """
    settings = repr([compiler, lines, options, os.getcwd(), sorted(os.environ.items())])
    digest, stamps = _launcher_headers.get(settings, (None, {}))
    if digest and all(
        os.path.exists(path) and files.stamp(path) == stamps[path] for path in stamps
    ):
        return digest
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "headers.c")
        source.write_text(lines)
        text = c_compiler.preprocess(compiler, str(source), [*options, "-dD"])
    if text is None:
        return None
    read = c_compiler.files_in(text) - {str(source)}
    read |= {os.path.dirname(path) for path in read}
    read |= {option[2:] for option in options if option.startswith("-I")}
    digest = c_compiler.digest_of(text.replace(os.fsencode(folder), _SOURCE_FOLDER))
    stamps = {path: files.stamp(path) for path in read if os.path.exists(path)}
    _launcher_headers[settings] = digest, stamps
    return digest


class _Build:
    """Triton's command is: the compiler, the source, and options among which is `-o OUTPUT`."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._compiler, self._source, *self._options = command
        at = self._options.index("-o")
        self.output = Path(self._options[at + 1])
        del self._options[at : at + 2]
        c_compiler.require_known(self._options)
        folder = os.path.dirname(self._source)
        self.source_folder = os.fsencode(folder) if paths.is_generated(folder) else _SOURCE_FOLDER

    def _text(self) -> object:
        """Stands for the preprocessed source. None if that has an error."""
        if self.output.name.startswith(_LAUNCHER):
            source = Path(self._source).read_text()
            first_lines = re.match(r"(\s*#(include|define) [^\n\\]*\n)*", source)
            if first_lines and "include" not in source[first_lines.end() :]:
                options = [each for each in self._options if each != f"-I{self.output.parent}"]
                headers = _headers_digest(self._compiler, first_lines[0], options)
                return headers and [headers, source]
        text = c_compiler.preprocess(self._compiler, self._source, self._options)
        return text and c_compiler.digest_of(text.replace(self.source_folder, _SOURCE_FOLDER))

    def key(self) -> Key | None:
        """None if Triton is about to report an error."""
        if shutil.which(self._compiler) is None:
            return None
        with ThreadPoolExecutor(1) as pool:
            toolchain = pool.submit(c_compiler.toolchain, self._command, str(self.output))
            text = self._text()
        if not text:
            return None
        options = [option for option in self._options if not option.startswith(("-I", "-L"))]
        return key_of(
            self.output.name,
            [(DERIVED, "an input", ["C module", text, options, toolchain.result()])],
            auxiliary=True,
        )


def _write_to_stderr(text: bytes) -> None:
    """The compiler writes to the descriptor, whatever has become of sys.stderr."""
    if text:
        with open(2, "wb", closefd=False) as stderr:
            stderr.write(text)


def _build(call: Call) -> Any:
    (command,) = call["popenargs"]
    if not is_on():
        return call()
    if set(call["kwargs"]) - {"stdout"}:
        raise NotServed("Kiln does not know how Triton runs the C compiler")
    build = _Build([os.fspath(word) for word in command])
    key = build.key()
    if key is None:
        return call()
    if found := tool.get(key):
        build.output.write_bytes(found["module"])
        build.output.chmod(0o755)
        _write_to_stderr(found.get("warnings", b"").replace(_SOURCE_FOLDER, build.source_folder))
        return 0
    with tempfile.TemporaryFile() as log:
        try:
            status = call(kwargs={**call["kwargs"], "stderr": log})
        finally:
            log.seek(0)
            warnings = log.read()
            _write_to_stderr(warnings)
    # A header or a library may have changed while the compiler ran.
    if build.key() == key:
        outputs = {"module": build.output.read_bytes()}
        if warnings:
            outputs["warnings"] = warnings.replace(build.source_folder, _SOURCE_FOLDER)
        tool.put(key, outputs)
    return status


def patch_build(module: Any) -> None:
    # Only this module of Triton's sees the hook. The program's `subprocess` stays as it is.
    real = module.subprocess
    own: Any = ModuleType(real.__name__)
    own.__getattr__ = lambda name: getattr(real, name)
    own.check_call = lambda *popenargs, **kwargs: real.check_call(*popenargs, **kwargs)
    wrap(tool, own, "check_call", "popenargs", "kwargs")(_build)
    module.subprocess = own
