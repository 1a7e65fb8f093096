"""Collects the inputs of one run of CuTe DSL's pass pipeline, and makes its key."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from _kiln_hook import files, nvidia, paths, sources
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import (
    COMPILER,
    DERIVED,
    GPU,
    OPTION,
    VARIABLE,
    Field,
    Key,
    best_effort,
    each,
    key_of,
)

from .pipeline import Pipeline
from .traced import Traced

# MLIR, libNVVM, libdevice, ptxas and nvJitLink are all linked into this one module.
_NATIVE_MODULE = "cutlass._mlir._mlir_libs._cutlass_ir"
_GPU_OPTION = "cubin-chip"


@functools.cache
def loaded_compiler() -> tuple[str, tuple[int, ...]]:
    """Returns the compiler's path, and its file stamp as of the first call, made at its import."""
    path = str(sys.modules[_NATIVE_MODULE].__file__)
    return path, files.stamp(path)


def _compiler_digest() -> str:
    path, stamp_at_import = loaded_compiler()
    digest = files.program(path)
    if files.stamp(path) != stamp_at_import:
        raise NotServed("CuTe DSL has been installed again since this process loaded it")
    return digest


def _time_and_size(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [int(status.st_mtime), status.st_size]


class Inputs:
    def __init__(self, module: Any, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        # The generic form leaves out nothing, whereas an operation's own printer may.
        text = module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
        self.ir, self._keyed_paths = paths.keyed_locations(text)
        self.has_generated_source = any(path != keyed for path, keyed in self._keyed_paths.items())
        self._named_files = pipeline.named_files()
        self._source_times = self._read_source_times()

    def key(self, traced: Traced, arguments: dict[str, object]) -> Key:
        """Returns the key. `arguments` are the compiler's settings that are not in the pipeline."""
        ir, pipeline, digests = self.ir, self._pipeline.text, self._named_files
        hints = self._hints(traced)
        for path in self._pipeline.libraries:
            # A library's path does not reach the output, so only the key needs another spelling.
            keyed = paths.keyed_source(paths.relative(path))
            ir, pipeline = ir.replace(f'"{path}"', f'"{keyed}"'), pipeline.replace(path, keyed)
            hints += sources.place_of(keyed)
        contents = [digests[path] for path in [*self._pipeline.libraries, *digests]]
        # The DSL's own variables are not keyed, since they act through the IR and the pipeline.
        variables = nvidia.variables()
        fields: list[Field] = [
            (COMPILER, "CuTe DSL", _compiler_digest()),
            *each(VARIABLE, variables),
            (DERIVED, "the function's IR", [ir, pipeline, arguments, contents]),
            (DERIVED, "the times of the source files", self._source_times),
        ]
        return key_of("module", fields, hints=hints, shown_as=traced.name)

    def require_unchanged(self) -> None:
        now = self._pipeline.named_files(), self._read_source_times()
        if now != (self._named_files, self._source_times):
            raise NotServed("a file that the compiler reads changed during the compile")

    def _read_source_times(self) -> list[object]:
        """Returns each source file's time and size, if ptxas puts them into line information."""
        known = [path for path, keyed in self._keyed_paths.items() if path == keyed]
        return list(map(_time_and_size, known)) if self._pipeline.has_line_information else []

    @best_effort
    def _hints(self, traced: Traced) -> list[Field]:
        keyed_paths = dict(self._keyed_paths)
        if traced.file:
            path = paths.relative(traced.file)
            keyed_paths[path] = paths.keyed_source(path)
        options = dict(self._pipeline.options)
        options.pop("link-libraries", None)
        return [
            (GPU, "the GPU", options.pop(_GPU_OPTION, None)),
            *each(OPTION, options),
            *sources.of_traced_files(keyed_paths),
            *sources.of_named_files(self._named_files),
            (DERIVED, "the arguments' types or constants", traced.symbol),
        ]
