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
from typing import Any, NamedTuple

from _kiln_hook import files, paths, sources
from _kiln_hook.entries import NotComparable, NotServed, Outputs
from _kiln_hook.keys import DERIVED, SOURCE, VARIABLE, Field, each
from _kiln_hook.patching import Call, wrap

from . import c_compiler, tool
from .switches import require_on

# Stands for the source's folder where that is a temporary one.
_SOURCE_FOLDER = b"<temporary folder>"
_LAUNCHER = "__triton_launcher."
_INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


class _Text(NamedTuple):
    """Stands for preprocessed source."""

    digest: object
    header_hints: list[Field]


# By the lines and settings that were preprocessed: the result, and the stamps of what was read.
_launcher_headers: dict[str, tuple[_Text, dict[str, tuple[int, ...]]]] = {}


def _launchers_first_lines(compiler: str, lines: str, options: list[str]) -> _Text | None:
    """The declarations and the macros that a launcher's first lines give.

    Up to 3.6 Triton builds a launcher for each signature. All include the same installed headers,
    so a process preprocesses those again only if one of them, or one of their folders, changes.
    """
    settings = repr([compiler, lines, options, os.getcwd(), sorted(os.environ.items())])
    known, stamps = _launcher_headers.get(settings, (None, {}))
    if known and all(os.path.exists(path) and files.stamp(path) == stamps[path] for path in stamps):
        return known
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
    _launcher_headers[settings] = _Text(digest, c_compiler.header_hints(text)), stamps
    return _launcher_headers[settings][0]


class _Build:
    """Triton's command is: the compiler, the source, and options among which is `-o OUTPUT`."""

    def __init__(self, call: Call) -> None:
        require_on()
        if set(call["kwargs"]) - {"stdout"}:
            raise NotServed("Kiln does not know how Triton runs the C compiler")
        self._call = call
        self._command = [os.fspath(word) for word in call["popenargs"][0]]
        self._compiler, self._source, *self._options = self._command
        at = self._options.index("-o")
        self.output = Path(self._options[at + 1])
        del self._options[at : at + 2]
        c_compiler.require_known(self._options)
        folder = os.path.dirname(self._source)
        self.source_folder = os.fsencode(folder) if paths.is_generated(folder) else _SOURCE_FOLDER
        self.has_compiled = False
        self.fields, self.hints = self._describe()

    def _text(self) -> _Text | None:
        """Returns None if the preprocessor finds an error."""
        if self.output.name.startswith(_LAUNCHER):
            source = Path(self._source).read_text()
            first_lines = re.match(r"(\s*#(include|define) [^\n\\]*\n)*", source)
            if first_lines and "include" not in source[first_lines.end() :]:
                options = [word for word in self._options if word != f"-I{self.output.parent}"]
                headers = _launchers_first_lines(self._compiler, first_lines[0], options)
                return headers and headers._replace(digest=[headers.digest, source])
        text = c_compiler.preprocess(self._compiler, self._source, self._options)
        if not text:
            return None
        digest = c_compiler.digest_of(text.replace(self.source_folder, _SOURCE_FOLDER))
        return _Text(digest, c_compiler.header_hints(text))

    def _describe(self) -> tuple[list[Field], list[Field]]:
        """Returns the fields and the hints of the build as it is now."""
        if shutil.which(self._compiler) is None:
            raise NotServed(f"there is no compiler named {self._compiler}", "compile_failed")
        with ThreadPoolExecutor(1) as pool:
            toolchain = pool.submit(c_compiler.toolchain, self._command, str(self.output))
            text = self._text()
        if text is None:
            raise NotServed("the preprocessor has found an error", "compile_failed")
        options = [option for option in self._options if not option.startswith(("-I", "-L"))]
        inputs = [text.digest, options, self.output.name]
        hints = text.header_hints + c_compiler.option_hints(options)
        hints += each(VARIABLE, {name: os.environ.get(name) for name in _INCLUDE_VARIABLES})
        # Triton writes a launcher's source, so the user has not edited it.
        if not self.output.name.startswith(_LAUNCHER):
            keyed = paths.keyed_source(paths.relative(self._source))
            hints.append((SOURCE, sources.name_of(keyed), files.digest(self._source)))
            hints += sources.place_of(keyed)
        return [(DERIVED, "the preprocessed source", inputs), *toolchain.result()], hints

    def make(self) -> Outputs:
        self.has_compiled = True
        with tempfile.TemporaryFile() as log:
            try:
                self._call(kwargs={**self._call["kwargs"], "stderr": log})
            finally:
                log.seek(0)
                warnings = log.read()
                _write_to_stderr(warnings)
        if self._describe()[0] != self.fields:
            raise NotServed("a header or a library changed during the build", "not_stored")
        outputs = {"module": self.output.read_bytes()}
        if warnings:
            outputs["warnings"] = warnings.replace(self.source_folder, _SOURCE_FOLDER)
        return outputs

    def compare(self, stored: Outputs, fresh: Outputs) -> list[str]:
        """Warnings are left out, since their wording depends on the locale."""
        if stored.get("module") == fresh["module"]:
            return []
        if self.source_folder in fresh["module"]:
            raise NotComparable("the module holds the name of a temporary folder")
        return ["module"]


def _write_to_stderr(text: bytes) -> None:
    """The compiler writes to the descriptor, whatever has become of sys.stderr."""
    if text:
        with open(2, "wb", closefd=False) as stderr:
            stderr.write(text)


def _name_of(command: list[Any]) -> str:
    """The module's name, without the suffix that says which Python it is for."""
    words = list(map(str, command))
    return os.path.basename(words[words.index("-o") + 1]).partition(".")[0]


def _build(call: Call) -> Any:
    name = _name_of(call["popenargs"][0])
    with tool.scope(name, auxiliary=True):
        build = tool.attempt(lambda: _Build(call))
        if build is None:
            return call()
    outputs = tool.get_or_make(
        name, build.fields, build.make, hints=build.hints, auxiliary=True, compare=build.compare
    )
    if not build.has_compiled:
        build.output.write_bytes(outputs["module"])
        build.output.chmod(0o755)
        _write_to_stderr(outputs.get("warnings", b"").replace(_SOURCE_FOLDER, build.source_folder))
    return 0


def patch_build(module: Any) -> None:
    # Only this module of Triton's sees the hook. The program's `subprocess` stays as it is.
    real = module.subprocess
    own: Any = ModuleType(real.__name__)
    own.__getattr__ = lambda name: getattr(real, name)
    own.check_call = lambda *popenargs, **kwargs: real.check_call(*popenargs, **kwargs)
    wrap(tool, own, "check_call", "popenargs", "kwargs")(_build)
    module.subprocess = own
