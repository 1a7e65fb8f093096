"""Serves AOTAutograd's result for a graph in whose compile no foreign code can take part.

An entry names the entries of its forward and backward graphs. A hit copies all of them into
Inductor's cache folder, where PyTorch then finds them.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import json
import pickle
import threading
from typing import Any, NamedTuple

from _kiln_hook import clocks
from _kiln_hook.entries import NotServed, Outputs
from _kiln_hook.keys import DERIVED, Key, key_of
from _kiln_hook.patching import Call, wrap

from . import compile_warnings, compiler_settings, graphs, hints, tool, verify
from . import foreign_code as code
from .description import Description
from .foreign_code import loaded
from .portable_paths import Paths

_ENTRY_FILE, _GRAPHS_FILE = "autograd.pickle", "graphs.json"


@dataclasses.dataclass
class _Compile:
    """One call of Inductor, for the graph that Dynamo has traced."""

    # The list grows until the compile ends.
    warnings: compile_warnings.Warnings = dataclasses.field(default_factory=list)
    # Readings of `clocks.cpu`. The entry may be saved much later, with the backward graph.
    missed_at: float = 0
    ended_at: float | None = None


class _Request(NamedTuple):
    key: Key
    paths: Paths
    state: object
    compile: _Compile
    function_name: str
    has_gpu: bool


class _Current(threading.local):
    # Set while Inductor calls AOTAutograd with Inductor's own compilers.
    compile: _Compile | None = None
    # The graph that AOTAutogradCache is looking for.
    graph_module: Any = None


_current = _Current()
# The requests that missed and are yet to be saved, by PyTorch's key. A backward graph is compiled
# only at its first use. None means that the entry under that key must not be stored.
_missed: dict[str, _Request | None] = {}


def _is_on() -> bool:
    config = loaded("torch._functorch.config")
    is_bundled = config.bundled_autograd_cache or loaded("torch._dynamo.config").caching_precompile
    is_default = config.enable_autograd_cache and config.enable_remote_autograd_cache is None
    return graphs.is_on() and bool(is_default and not is_bundled)


def _has_pytorchs_decompositions(table: Any) -> bool:
    """Returns whether `table` has only PyTorch's own decompositions.

    A caller may pass its own table, or change the merged copy that Inductor keeps.
    """
    module = loaded("torch._inductor.decomposition")
    merged = {**module.decompositions, **module.extra_random_decomps}
    return bool(table is module.decompositions or table == merged)


def _request(pytorchs_key: str, inputs: Any, aot_config: Any) -> _Request | None:
    """Returns the request for an autograd graph, or None if foreign code could take part.

    No fall-back is reported here. graphs.py reports one if it cannot serve the graph either.
    """
    graph_module = getattr(_current.graph_module, "gm", _current.graph_module)
    if _current.compile is None or not _is_on():
        return None
    if not _has_pytorchs_decompositions(aot_config.decompositions):
        return None
    with contextlib.suppress(NotServed):
        changes = [change for change in graphs.find_changes() if not change.only_for]
        parts: list[object] = [graphs.describe_changes(changes)]
        description = Description(strict=False)
        parts += [description.of_graph(graph_module), Description(strict=True).of(list(inputs))]
        if not any(map(code.is_foreign_operator, description.operators.values())):
            paths = Paths(description.stack_traces)
            fields = compiler_settings.of_graph(description.device_types)
            fields.append((DERIVED, "the graph", [pytorchs_key, *parts, paths.portable_traces()]))
            hinted = hints.of_compile(inputs, changes) + paths.hints()
            name = hints.function_name(graph_module)
            shown = f"{name} (autograd)"
            key = key_of("autograd graph", fields, hints=hinted, shown_as=shown, auxiliary=True)
            has_gpu = bool(description.device_types - {"cpu", "meta"})
            return _Request(key, paths, graphs.state_of(changes), _current.compile, name, has_gpu)
    return None


def _fetch(cache: Any, pytorchs_key: str, request: _Request) -> bool:
    """Copies an entry and its graphs into Inductor's cache. Returns False if any is missing."""
    outputs = tool.probe(request.key)
    if not outputs:
        return False
    graph_cache = loaded("torch._inductor.codecache").FxGraphCache
    entries = [outputs]
    named = json.loads(outputs[_GRAPHS_FILE])
    for direction, (graph_key, guards, digest) in zip(("forward", "backward"), named):
        key = Key(bytes.fromhex(digest), f"{request.function_name} ({direction})")
        entries.append(tool.probe(key))
        data = entries[-1].get(graphs.GRAPH_FILE)
        if data is None:
            return False
        graph = request.paths.loads(data)
        # PyTorch accepts the graph only if its guards are spelt as in the autograd entry.
        graph.guards_expr = guards
        graph_cache._write_to_local_cache(graph_key, _pickled(graph))
        graphs.shared_graphs[graph_key, guards] = graphs.SharedGraph(key, request.state)
    cache._write_to_local_cache(pytorchs_key, _pickled(request.paths.loads(outputs[_ENTRY_FILE])))
    for entry in entries:
        compile_warnings.replay(entry)
    return True


def _pickled(value: Any) -> bytes:
    with loaded("torch.utils._python_dispatch")._disable_current_modes():
        return pickle.dumps(value)


def _read(paths: Paths, outputs: Outputs) -> tuple[Any, object]:
    return paths.loads(outputs[_ENTRY_FILE]), json.loads(outputs[_GRAPHS_FILE])


def _without_debug_lines(entry: Any) -> Any:
    """Returns a copy of the entry without PyTorch's debug lines.

    Those lines are only for logs, and they spell out settings that may come from variables.
    """
    entry = copy.copy(entry)
    for name in ("compiled_fw", "compiled_bw"):
        if part := copy.copy(getattr(entry, name)):
            part.fx_graph_cache_info = part.fx_graph_cache_info[0], []
            setattr(entry, name, part)
    return entry


def _store(request: _Request, entry: Any) -> None:
    compile = request.compile
    seconds = (compile.ended_at or clocks.cpu()) - compile.missed_at
    named = []
    for part in filter(None, (entry.compiled_fw, entry.compiled_bw)):
        graph_key, guards = part.fx_graph_cache_info[0], part.fx_graph_guard_expr
        shared = graphs.shared_graphs.get((graph_key, guards))
        # A graph from the cache folder may be stale, and the state may change before a backward.
        if shared is None or shared.state != request.state:
            return
        named.append([graph_key, guards, shared.key.digest.hex()])
    try:
        data = request.paths.dumps(_without_debug_lines(entry))
    except Exception:
        # PyTorch has failed to pickle it too, and has logged why.
        return
    outputs = {_ENTRY_FILE: data, _GRAPHS_FILE: json.dumps(named).encode()}
    outputs |= compile_warnings.as_outputs(compile.warnings)
    read = functools.partial(_read, request.paths)
    compare = functools.partial(verify.compare_autograd, read, has_gpu=request.has_gpu)
    tool.put(request.key, outputs, compare=compare, seconds=seconds)


def patch_compiler(compile_fx: Any) -> None:
    @wrap(tool, compile_fx, "_compile_fx_main", "inner_compile", any_arguments=True)
    def _(call: Call) -> Any:
        outer, compile = _current.compile, _Compile()
        _current.compile = None if code.holds_foreign_code(call["inner_compile"]) else compile
        try:
            with compile_warnings.recorded(compile.warnings):
                return call()
        finally:
            _current.compile, compile.ended_at = outer, clocks.cpu()


def patch_cache(module: Any) -> None:
    cache = module.AOTAutogradCache

    @wrap(tool, cache, "try_load", "mod", any_arguments=True)
    def _(call: Call) -> Any:
        outer, _current.graph_module = _current.graph_module, call["mod"]
        try:
            return call()
        finally:
            _current.graph_module = outer

    @wrap(tool, cache, "_lookup", "key", "args", "aot_config", any_arguments=True)
    def _(call: Call) -> Any:
        found, key = call(), call["key"]
        if found is not None:
            return found
        request = _request(key, call["args"], call["aot_config"])
        with contextlib.suppress(OSError):
            found = call() if request and _fetch(cache, key, request) else None
        if found is None:
            if request is not None:
                request.compile.missed_at = clocks.cpu()
            # If two different compiles are waiting under one key, either may be saved first.
            earlier = _missed.get(key, request)
            _missed[key] = request if request and earlier and earlier.key == request.key else None
        return found

    @wrap(tool, cache, "save", "key", "entry", any_arguments=True)
    def _(call: Call) -> Any:
        result, request = call(), _missed.pop(call["key"], None)
        if request is not None:
            _store(request, call["entry"])
        return result
