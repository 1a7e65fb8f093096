"""Reads the text of an MLIR pass pipeline, in which CuTe DSL gives its compiler every option."""

from __future__ import annotations

import re

from _kiln_hook import files
from _kiln_hook.entries import NotServed

_OPTION = re.compile(r"""([\w-]+)(?:=('[^']*'|"[^"]*"|\{[^}]*\}|[^\s}]*))?""")
_OPTIONS_OF_A_PASS = re.compile(r"""\{((?:'[^']*'|"[^"]*"|\{[^{}]*\}|[^{}'"])*)\}""")
_CLEAN_UP_PASSES = {"builtin.module", "gpu.module", "canonicalize", "cse"}
_LOWERING_PASS = re.compile(r"(cute|lir)-[\w-]+")
# These options make the compiler write a file or a report.
_REPORTING_OPTION = re.compile(r"dump|print|output|diagnostic")
_REPORTING_FLAG = re.compile(r"-(o\b|output|time|stats)|dump|print|trace")
# The value of such an option is a command line for libNVVM or ptxas.
_FLAGS_SUFFIX = "-options"


class Pipeline:
    def __init__(self, text: str) -> None:
        self.text = text
        self._options = [
            (name, value.strip("'\"{}") if value else "true")
            for options in _OPTIONS_OF_A_PASS.findall(text)
            for name, value in _OPTION.findall(options)
        ]
        # Where an option is given twice, the compiler takes the last value.
        self.options = dict(self._options)
        passes = set(re.findall(r"[^\s(),]+", _OPTIONS_OF_A_PASS.sub("", text)))
        self._other_passes = sorted(passes - _CLEAN_UP_PASSES)
        # The DSL also runs a pipeline to tidy the IR that it saves, which is no compile.
        self.only_cleans_up = not self._other_passes
        self.has_line_information = self.options.get("preserve-line-info", "false") != "false"
        lists = [value for name, value in self._options if name == "link-libraries"]
        self.libraries = [path.strip() for paths in lists for path in paths.split(",") if path]

    def require_served(self) -> None:
        """Raises NotServed if the pipeline has an input or an output that Kiln cannot see."""
        for name, value in self._options:
            has_flags = name.endswith(_FLAGS_SUFFIX)
            if _REPORTING_OPTION.search(name) or (has_flags and _REPORTING_FLAG.search(value)):
                raise NotServed("CuTe DSL has been told to dump its results", "switched_off")
            if has_flags and re.search(r"-optf|-options-file|(^|\s)@", value):
                raise NotServed(f"{name} names a file of options")
            if value and re.search(r"path|file|dir$", name, re.IGNORECASE):
                raise NotServed(f"Kiln does not know what the compiler does with {name}")
        for name in self._other_passes:
            if not _LOWERING_PASS.fullmatch(name):
                raise NotServed(f"Kiln does not know the pass {name}")

    def named_files(self) -> dict[str, object]:
        """Returns the digest of each library and each file that a libNVVM or ptxas flag names."""
        digests: dict[str, object] = {path: files.digest(path) for path in self.libraries}
        for name, value in self._options:
            if name.endswith(_FLAGS_SUFFIX):
                digests |= files.named_in(value)
        return digests
