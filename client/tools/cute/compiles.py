"""Serves the pass pipeline, which turns a traced function's IR into a launcher and a GPU binary.

The DSL traces the function and asks its own caches as it does without Kiln. After the pipeline, it
adds the tvm-ffi wrapper and builds the host's machine code, for a hit too.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from _kiln_hook import BASE_DIR, paths
from _kiln_hook.entries import NotServed
from _kiln_hook.patching import Call, wrap

from . import messages, modules, tool
from .inputs import Inputs, loaded_compiler
from .pipeline import Pipeline
from .traced import Traced, find_traced

_NO_PASSES = "builtin.module()"
# Arguments of Compiler.compile. The keyed ones may reach the passes.
_KEYED_ARGUMENTS = ("enable_debug_info", "enable_verifier")
_REPORTING_ARGUMENTS = ("remark_output", "collect_compiler_diagnostics", "warnings_as_errors")
# These only shape a report or an error's message.
_OTHER_ARGUMENTS = ("arch", "remark_filter", "warnings_filter")
_REPORTING_VARIABLES = ("DUMP_KNOBS_TO_FILE", "NVJITLINK_TRACE_MESSAGES", "CAN_FINALIZE_DEBUG")


def _require_on(call: Call, traced: Traced) -> None:
    if traced.is_caching_off:
        raise NotServed("CuTe DSL has been told not to cache", "switched_off")
    if (
        any(map(call.get, _REPORTING_ARGUMENTS))
        or any(map(os.environ.get, _REPORTING_VARIABLES))
        or sys.modules["cutlass._mlir.ir"]._GlobalDebug.flag
    ):
        raise NotServed("CuTe DSL has been told to report on its passes", "switched_off")


class _Compile:
    """One run of the pipeline. The constructor looks in the cache, and `finish` ends the run."""

    def __init__(self, call: Call, pipeline: Pipeline, traced: Traced) -> None:
        _require_on(call, traced)
        pipeline.require_served()
        self._call, self._pipeline = call, pipeline
        self._compiler, self._module = call["self"], call["module"]
        # This adds the tvm-ffi wrapper, which follows from Python objects that are in no key.
        self._dsl_hook = self._compiler._post_compile_hook
        self._inputs = Inputs(self._module, pipeline)
        self._key = self._inputs.key(traced, {name: call.get(name) for name in _KEYED_ARGUMENTS})
        messages.warn_of_divmod(self._compiler, self._module, self._inputs.ir)
        self._is_hit = self._look_up()

    def finish(self) -> Any:
        if self._is_hit:
            return self._call(pipeline=_NO_PASSES)
        listener = messages.Listener(self._module.context)

        def after_passes(compiled: Any) -> None:
            tool.attempt(lambda: self._store(listener))
            if self._dsl_hook:
                self._dsl_hook(compiled)

        self._compiler._post_compile_hook = after_passes
        try:
            return self._call()
        finally:
            self._compiler._post_compile_hook = self._dsl_hook
            listener.close()

    def _look_up(self) -> bool:
        # The passes wait for no other process, so a rank may hold the lease.
        stored = tool.get(self._key, lease=True)
        if not stored:
            return False
        try:
            compiled = modules.parse(stored, self._module)
        except Exception:
            tool.reject(self._key)
            return False
        modules.overwrite(self._module, compiled)
        return True

    def _store(self, listener: messages.Listener) -> None:
        if listener.has_heard():
            raise NotServed("the compiler printed or wrote something that a hit could not repeat")
        self._inputs.require_unchanged()
        compare = functools.partial(
            modules.compare,
            like=self._module,
            is_generated=self._inputs.has_generated_source,
            has_line_information=self._pipeline.has_line_information,
        )
        tool.put(self._key, modules.outputs_of(self._module), compare=compare)


def patch_compiler(module: Any) -> None:
    loaded_compiler()
    known = (*_KEYED_ARGUMENTS, *_REPORTING_ARGUMENTS, *_OTHER_ARGUMENTS)

    @wrap(tool, module.Compiler, "compile", "module", "pipeline", optional=known)
    def _(call: Call) -> Any:
        pipeline = Pipeline(call["pipeline"])
        if pipeline.only_cleans_up:
            return call()
        traced = find_traced()
        with tool.scope(traced.name):
            try:
                compile = _Compile(call, pipeline, traced)
            except Exception as problem:
                return tool.run_unserved(problem, call)
            return compile.finish()


def patch_artifact_compiler(module: Any) -> None:
    """The DSL's other compiler runs its passes from native code, so Kiln only counts its work."""

    def refuse(call: Call) -> Any:
        raise NotServed("Kiln does not serve the compiler behind cute.compile.compile_to")

    for name in ("configure_cute_compiler", "configure_cute_compiler_with_pipeline"):
        if hasattr(module, name):
            wrap(tool, module, name, any_arguments=True)(refuse)


def patch_locations(module: Any) -> None:
    """Under --base-dir, makes tracing write relative paths, so both key and cubin have them."""
    if not BASE_DIR:
        return
    # `wrap` needs a signature, which this native function lacks.
    original = module.Location.file

    def file(filename: Any, *arguments: Any, **keywords: Any) -> Any:
        shortened = tool.attempt(lambda: paths.relative(filename))
        return original(shortened or filename, *arguments, **keywords)

    module.Location.file = staticmethod(file)
