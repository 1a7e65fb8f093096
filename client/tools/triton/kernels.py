"""Caches Triton's kernels, keyed by the IR that its front end makes.

Triton asks its own cache folder, runs the front end and then runs its stages, as it does without
Kiln. Only the stages are served: on a hit, each returns what it returned in the first compile. So
Triton itself writes the metadata and fills its folder.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any

from _kiln_hook import BASE_DIR, IS_RECORDING, clocks, cores, files, paths, sources
from _kiln_hook.entries import NotServed, Outputs
from _kiln_hook.keys import DERIVED, GPU, Key, key_of
from _kiln_hook.patching import Call, Function, wrap

from . import hints, overlap, package_of, pipeline, recipes, tool, verify
from .build_hash import serve_triton_key
from .inputs import Describer
from .recipes import Compile, Recipe
from .switches import is_on, require_on
from .timings import is_fresh

# An entry has each stage's output under the stage's name. This extra file says, for each stage,
# whether its output is binary and which metadata it set.
_STAGES = "stages.json"


class Assistant:
    """Callbacks through which a tuner or a worker takes part in a thread's compiles.

    This base class is used for all other compiles.
    """

    core_use = cores.COMPILE

    def before_front_end(self, compile: Compile) -> None:
        """Called before the front end runs, when Triton's own cache folder lacks the kernel."""

    def recipe_for(self, compile: Compile) -> Recipe:
        return recipes.write(compile, Describer(compile.package))

    def outputs_for(self, key: Key) -> Outputs:
        """Returns outputs that another process has made or found and has counted, or else {}."""
        return {}

    def on_miss(self) -> None:
        """Called on a miss, just before Triton's stages run."""

    def on_outputs(self, key: Key, outputs: Outputs) -> None:
        """Called when the stages' outputs have been found or made."""

    def after_compile(self) -> None:
        """Called when Triton's `compile` has returned a kernel."""


class _Current(threading.local):
    assistant = Assistant()
    # The source that this thread is compiling, and the resources to release when the compile ends.
    # It is set only from the start of `compile` until Triton has made the backend.
    starting: tuple[Any, contextlib.ExitStack] | None = None


_current = _Current()


@contextlib.contextmanager
def assisted_by(assistant: Assistant) -> Iterator[None]:
    outer, _current.assistant = _current.assistant, assistant
    try:
        yield
    finally:
        _current.assistant = outer


def _name_of(source: Any) -> str:
    """Returns the name of a source, which is either a function or a file of IR."""
    if isinstance(source, str):
        return sources.name_of(paths.keyed_source(source))
    return str(getattr(source, "name", ""))


def _named_files(options: dict[str, Any]) -> dict[str, object]:
    """Returns the digest of each file that the options tell the stages to open, by its path."""
    ptxas_options = options.get("ptx_options") or ""
    if re.search(r"-optf|-options-file", ptxas_options):
        raise NotServed("ptxas is given a file of options")
    named = [path for _, path in options.get("extern_libs") or ()] + [options.get("ir_override")]
    return files.named_in(ptxas_options) | {path: files.digest(path) for path in named if path}


class _Lowering:
    """Wraps the stages of one compile, to replay their outputs on a hit or store them on a miss."""

    def __init__(
        self, compile: Compile, stages: list[str], add_stages: Function, held: contextlib.ExitStack
    ) -> None:
        self._compile, self._assistant, self._held = compile, _current.assistant, held
        self._package, self._source, self._backend, self._given_options = compile
        # The hook's wrapper of `add_stages`. Any other function that is set on the backend object
        # is the program's, and prevents serving.
        self._add_stages = add_stages
        self._stages = stages
        self._has_started = False
        # None if this compile is not served.
        self._key: Key | None = None
        self._options: dict[str, Any] = {}
        self._files: dict[str, object] = {}
        self._is_generated = False
        self._is_hit = False
        # A hit saves the stages' time, but not the wait for a core before them.
        self._began_at = 0.0
        self._outputs: Outputs = {}
        # By stage: whether its output is binary, and the metadata that it set.
        self._effects: dict[str, Any] = {}

    def served(self, stage: str, lower: Function) -> Function:
        # This cannot use `wrap`, which runs the real function after a fault. A replayed stage
        # returns text in place of a module, so no later stage may really run.
        def run(*arguments: Any, **keywords: Any) -> Any:
            if not self._has_started:
                self._has_started = True
                self._key = tool.attempt(lambda: self._look_up(stage, arguments, keywords))
            if self._key is None:
                return lower(*arguments, **keywords)
            metadata = arguments[1]
            if self._is_hit:
                return self._replay(stage, metadata)
            before = dict(metadata)
            output = lower(*arguments, **keywords)
            self._key = tool.attempt(lambda: self._record(stage, output, before, metadata))
            return output

        return run

    def _make_key(self, first_stage: str, module: Any) -> Key:
        fields, hinted = pipeline.describe(self._package, self._backend)
        code, keyed_paths = paths.keyed_locations(str(module))
        self._is_generated = any(path != keyed for path, keyed in keyed_paths.items())
        # A library's path is not keyed. The other files' paths are keyed as part of the options.
        options, digests = dict(self._options), self._files
        libraries = {path: name for name, path in options.pop("extern_libs", None) or ()}
        del options["hash"]
        inputs = [
            code,
            json.dumps(options, default=vars, sort_keys=True),
            [[name, digests[path]] for name, path in self._options.get("extern_libs") or ()],
            [[path, digests[path]] for path in digests if path not in libraries],
            [first_stage, *self._stages],
        ]
        fields += [(GPU, "the GPU", repr(options["target"])), (DERIVED, "the kernel's IR", inputs)]
        hinted += hints.of_source(self._package, self._source)
        hinted += hints.of_options(self._package, self._given_options)
        hinted += sources.of_named_files(digests)
        hinted += [hint for keyed in keyed_paths.values() for hint in sources.place_of(keyed)]
        return key_of(_name_of(self._source), fields, hints=hinted)

    def _look_up(self, first_stage: str, arguments: Any, keywords: Any) -> Key:
        if len(arguments) != 2 or keywords:
            raise NotServed("Kiln does not know an argument of Triton's stages")
        module, metadata = arguments
        for name, member in vars(self._backend).items():
            if callable(member) and member is not self._add_stages:
                raise NotServed(f"the program has replaced {name} in Triton's compiler")
        # The metadata starts as the target, the options and Triton's own key for the kernel.
        self._options = dict(metadata)
        self._files = _named_files(self._options)
        key = self._make_key(first_stage, module)
        found = self._assistant.outputs_for(key) or tool.get(key, lease=True, recipe=self._recipe())
        if found:
            effects = json.loads(found[_STAGES])
            needed = self._stages[self._stages.index(first_stage) :]
            self._outputs = {stage: found[stage] for stage in needed}
            self._effects = {stage: effects[stage] for stage in needed}
            self._is_hit = True
            self._assistant.on_outputs(key, found)
        else:
            self._assistant.on_miss()
            self._held.enter_context(overlap.building_launcher(self._package, self._source))
            self._held.callback(cores.hold(self._assistant.core_use).close)
            self._began_at = clocks.wall()
        return key

    def _recipe(self) -> bytes | None:
        """Returns the compile's recipe as JSON, or None if the run is not being recorded.

        A file of IR has no recipe. Nor do Inductor's kernels, whose source is written for one GPU.
        """
        if not IS_RECORDING:
            return None
        with contextlib.suppress(Exception):
            if not paths.is_inductors(self._source.fn.fn.__code__.co_filename):
                return json.dumps(self._assistant.recipe_for(self._compile)).encode()
        return None

    def _replay(self, stage: str, metadata: dict[str, Any]) -> str | bytes:
        effects, output = self._effects[stage], self._outputs[stage]
        metadata.update(effects["metadata"])
        return output if effects["binary"] else output.decode()

    def _record(
        self, stage: str, output: Any, before: dict[str, Any], after: dict[str, Any]
    ) -> Key | None:
        is_binary = isinstance(output, bytes)
        # The next stage changes a module in place, so it is printed now.
        self._outputs[stage] = output if is_binary else str(output).encode()
        changed = {k: v for k, v in after.items() if k not in before or before[k] is not v}
        self._effects[stage] = {"binary": is_binary, "metadata": changed}
        if stage == self._stages[-1] and self._key is not None:
            if _named_files(self._options) != self._files:
                raise NotServed("a file that an option names changed during the compile")
            effects = json.dumps(self._effects, default=vars).encode()
            compare = functools.partial(verify.compare_kernels, is_generated=self._is_generated)
            outputs = {**self._outputs, _STAGES: effects}
            tool.put(self._key, outputs, compare=compare, seconds=clocks.wall() - self._began_at)
            self._assistant.on_outputs(self._key, outputs)
        return self._key


def _serve_stages(package: str, source: Any, backend: Any, held: contextlib.ExitStack) -> None:
    # Triton calls this method only if its own cache has missed.
    @wrap(tool, backend, "add_stages", any_arguments=True)
    def _(call: Call) -> Any:
        require_on(package)
        result = call()
        stages = call.get("stages")
        if stages is None or call.get("options") is None:
            raise NotServed("the program has replaced add_stages in Triton's compiler")
        compile = Compile(package, source, backend, call["options"])
        _current.assistant.before_front_end(compile)
        lowering = _Lowering(compile, list(stages), wrapper, held)
        stages.update({stage: lowering.served(stage, lower) for stage, lower in stages.items()})
        return result

    wrapper = backend.add_stages


def patch_compiler(module: Any) -> None:
    package = package_of(module.__name__)
    serve_triton_key(module)

    @functools.cache
    def warn_of_gap_in_recording() -> None:
        advice = "to record them, set TRITON_CACHE_DIR to an empty folder"
        print(
            f"kiln: Triton's own cache has kernels that the recording may lack; {advice}",
            file=sys.stderr,
        )

    @wrap(tool, module, "compile", "src", optional=("target", "options", "_env_vars"))
    def _(call: Call) -> Any:
        try:
            with tool.scope(_name_of(call["src"])), contextlib.ExitStack() as held:
                _current.starting = call["src"], held
                compiled = call()
        finally:
            _current.starting = None
        if IS_RECORDING and is_on(package) and not is_fresh(package, compiled):
            warn_of_gap_in_recording()
        _current.assistant.after_compile()
        return compiled

    @wrap(tool, module, "make_backend", any_arguments=True)
    def _(call: Call) -> Any:
        backend = call()
        starting, _current.starting = _current.starting, None
        if starting is not None:
            source, held = starting
            _serve_stages(package, source, backend, held)
        return backend


def patch_front_end(module: Any) -> None:
    """Under --base-dir, makes the front end write relative paths, for the key and the cubin."""
    if BASE_DIR:

        @wrap(tool, module.CodeGenerator, "__init__", "file_name", any_arguments=True)
        def _(call: Call) -> Any:
            return call(file_name=call["file_name"] and paths.relative(call["file_name"]))
