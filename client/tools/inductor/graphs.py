"""Serves the lowering of an FX graph. The key describes the graph after its passes have run.

Decompositions, patterns and passes have run by then, so whatever they read is in the key through
what they produced. Kiln does not use PyTorch's own cache look-up, which comes before the passes.
With `bundled_autograd_cache`, PyTorch makes no such look-up at all.
"""

from __future__ import annotations

import collections
import copy
import dataclasses
import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from _kiln_hook import clocks, host
from _kiln_hook.entries import NotServed, Outputs
from _kiln_hook.keys import DERIVED, Key, key_of
from _kiln_hook.patching import Call, wrap

from . import (
    compile_warnings,
    compiler_changes,
    compiler_settings,
    hints,
    registrations,
    tool,
    verify,
)
from .compiler_changes import Change
from .description import Description, of_foreign_operator
from .foreign_code import is_foreign_operator, loaded
from .portable_paths import Paths, cache_folder

GRAPH_FILE = "graph.pickle"


class SharedGraph(NamedTuple):
    key: Key
    # What `state_of` gave when the graph was compiled or served.
    state: object


# This process's graphs that Kiln has stored or served, by PyTorch's key and the graph's guards.
shared_graphs: dict[tuple[str, str | None], SharedGraph] = {}


@dataclasses.dataclass
class _Compile:
    """One call of Inductor, for one graph."""

    # What FxGraphCache.prepare_key gave: PyTorch's key and its explanation, if it has one.
    pytorchs_key: Any = None
    graph_module: Any = None
    inputs: Any = None
    name: str = ""
    counters_before: Any = None
    warnings: compile_warnings.Warnings = dataclasses.field(default_factory=list)
    # These are set once the passes have run, if the graph can be served.
    shared: SharedGraph | None = None
    paths: Paths | None = None
    # Gives the seconds since the miss, without the work that a hit does too.
    seconds: Callable[[], float] = float
    # This is set by a hit.
    triton_bundle: Any = None


class _Current(threading.local):
    compile: _Compile | None = None


_current = _Current()


class _Hit(BaseException):
    """Carries a served graph out of Inductor's compile, past Inductor's `except Exception`."""


def is_on() -> bool:
    """Returns False if the user has turned Inductor's cache off, or set a remote cache or logs."""
    config = loaded("torch._inductor.config")
    return bool(
        config.fx_graph_cache
        and config.fx_graph_remote_cache is None
        and not (
            config.force_disable_caches or config.trace.enabled or compiler_settings.is_logged()
        )
    )


def find_changes() -> list[Change]:
    """Returns all that the program has changed in PyTorch's compiler.

    Raises NotServed if no graph can be served in the present configuration.
    """
    if "torch._inductor.lowering" not in compiler_changes.copied_modules:
        raise NotServed("Inductor was imported before Kiln could watch it")
    if compiler_settings.ranks_compile_together():
        raise NotServed("the ranks of a process group compile together")
    if loaded("torch._inductor.config").freezing:
        raise NotServed("with freezing, a compiled graph holds the model's weights")
    return [*compiler_changes.find(), *registrations.find()]


def describe_changes(changes: list[Change]) -> list[object]:
    for change in changes:
        if change.description is None:
            raise NotServed(f"{change.name} is not PyTorch's own code")
    return [[change.name, change.description] for change in changes]


def state_of(changes: list[Change]) -> object:
    """Returns the changes and variables that affect a graph which has only PyTorch's operators."""
    general = [each for each in changes if not each.only_for]
    acting = [each for each in general if each.is_late or each.description is None]
    return [acting, compiler_settings.variables()]


def _key(compile: _Compile, description: Description, changes: list[Change]) -> tuple[Key, Paths]:
    graph = description.of_graph(compile.graph_module)
    operators = description.operators
    late = [each for each in changes if each.is_late and each.only_for in (None, *operators)]
    foreign = [of_foreign_operator(op) for op in operators.values() if is_foreign_operator(op)]
    paths = Paths(description.stack_traces)
    parts = [graph, foreign, describe_changes(late), paths.portable_traces()]
    fields = compiler_settings.of_graph(description.device_types)
    fields.append((DERIVED, "the graph", [compile.pytorchs_key[0], *parts]))
    hinted = hints.of_compile(compile.inputs, late) + paths.hints()
    return key_of("graph", fields, hints=hinted, shown_as=compile.name), paths


def _symbolic_inputs(inputs: Any) -> tuple[Any, list[Any]]:
    cache = loaded("torch._inductor.codecache").FxGraphCache
    return cache._get_shape_env(), cache._filter_backed_symints(inputs)


def _guards(inputs: Any) -> str | None:
    """Returns the guards expression, as FxGraphCache computes it when it saves a graph."""
    shapes, symbols = _symbolic_inputs(inputs)
    guards = shapes.get_pruned_guards(symbols)
    expression: str | None = shapes.produce_guards_expression(placeholders=symbols, guards=guards)
    return expression


def _look_up(compile: _Compile) -> Any:
    """Returns the stored graph, ready to run, or None for a miss."""
    changes, description = find_changes(), Description(strict=True)
    key, paths = _key(compile, description, changes)
    compile.shared, compile.paths = SharedGraph(key, state_of(changes)), paths
    outputs = tool.get(key, lease=not host.in_process_group())
    graph = _load(compile, paths, outputs) if GRAPH_FILE in outputs else None
    if graph is None:
        tool.reject(key)
        # An entry holds the Triton kernels that other processes build, but no build of C++.
        clock = clocks.wall if description.device_types - {"cpu", "meta"} else clocks.cpu
        started = clock()
        compile.seconds = lambda: clock() - started
    return graph


def _load(compile: _Compile, paths: Paths, outputs: Outputs) -> Any:
    """Returns the entry's graph, or None if the entry does not suit this compile."""
    data = outputs[GRAPH_FILE]
    graph = paths.loads(data)
    if graph.guards_expr:
        shapes, symbols = _symbolic_inputs(compile.inputs)
        sizes = [symbol.node.hint for symbol in symbols]
        if not shapes.evaluate_guards_expression(graph.guards_expr, sizes):
            return None
        # With the symbols themselves, this adds the guards that a compile would have added.
        shapes.evaluate_guards_expression(graph.guards_expr, symbols)
    # The entry has its own counts for the passes that have just run.
    counters = loaded("torch._dynamo.utils").counters["inductor"]
    graph.counter_deltas -= counters - compile.counters_before
    constants = loaded("torch._inductor.output_code").CompiledFxGraphConstants()
    cache = loaded("torch._inductor.codecache").FxGraphCache
    graph = cache.cache_hit_post_compile(graph, {}, constants)[0]
    if graph is not None:
        # PyTorch will pickle the graph, which it cannot do with kernels that have been loaded.
        compile.triton_bundle = paths.loads(data)._triton_bundle
        compile_warnings.replay(outputs)
    return graph


def _store(compile: _Compile, graph: Any, key: Key, paths: Paths) -> None:
    seconds = compile.seconds()
    tuners = [each.kernel for each in graph._triton_bundle.static_autotuners]
    if any(getattr(tuner, "kiln_has_failed", False) for tuner in tuners):
        raise NotServed("a configuration of a kernel failed to compile")
    folder = cache_folder()
    for line in graph.source_code.splitlines():
        if folder in line and not line.lstrip().startswith(("#", "//")):
            raise NotServed("a graph's code loads a file from Inductor's cache folder")
    graph.prepare_for_serialization()
    try:
        data = paths.dumps(graph)
    except Exception as problem:
        raise NotServed(f"a compiled graph cannot be pickled: {problem}") from None
    outputs = {GRAPH_FILE: data, **compile_warnings.as_outputs(compile.warnings)}
    compare = functools.partial(verify.compare_graphs, lambda entry: paths.loads(entry[GRAPH_FILE]))
    tool.put(key, outputs, compare=compare, seconds=seconds)


def _finish(compile: _Compile, graph: Any) -> None:
    """Stores a graph that was compiled, and notes that Kiln has it."""
    assert compile.shared is not None and compile.paths is not None
    guards = _guards(compile.inputs)
    if compile.triton_bundle is None:
        stored = copy.copy(graph)
        stored.guards_expr = guards
        # These lines are only for logs, and they spell out settings that may come from variables.
        stored._fx_graph_cache_debug_lines = []
        _store(compile, stored, compile.shared.key, compile.paths)
    shared_graphs[compile.pytorchs_key[0], guards] = compile.shared


def _start(compile: _Compile, call: Call) -> None:
    graph_module, inputs = call["gm"], call["example_inputs"]
    config = loaded("torch._inductor.config")
    is_ahead_of_time = loaded("torch._inductor.virtualized").V.aot_compilation is True
    if not is_on():
        cause = "Inductor's cache is off, or it has a remote cache, or a log has been asked for"
        raise NotServed(cause, "switched_off")
    if is_ahead_of_time or config.fx_wrapper:
        raise NotServed("a compile ahead of time, or with fx_wrapper, is not served")
    if loaded("torch._functorch.config").bundled_autograd_cache:
        cache = loaded("torch._inductor.codecache").FxGraphCache
        cache.prepare_key(
            graph_module, inputs, call["graph_kwargs"], call["inputs_to_check"], False
        )
    if not compile.pytorchs_key:
        raise NotServed("PyTorch does not cache this graph, as when a pass has no uuid")
    # The local cache is about to get a graph under this key, which Kiln may not have.
    for each in [each for each in shared_graphs if each[0] == compile.pytorchs_key[0]]:
        del shared_graphs[each]
    compile.graph_module, compile.inputs = graph_module, inputs
    counters = loaded("torch._dynamo.utils").counters["inductor"]
    compile.counters_before = collections.Counter(counters)


def patch(compile_fx: Any) -> None:
    @wrap(tool, compile_fx, "_compile_fx_inner", "gm", "graph_kwargs", any_arguments=True)
    def _(call: Call) -> Any:
        direction = "backward" if call["graph_kwargs"].get("is_backward") else "forward"
        compile = _Compile(name=f"{hints.function_name(call['gm'])} ({direction})")
        outer, _current.compile = _current.compile, compile
        recording = compile_warnings.recorded(compile.warnings)
        try:
            # An autograd entry must not claim the time that its graphs' entries save.
            with clocks.paused(), tool.scope(compile.name), recording:
                return call()
        finally:
            _current.compile = outer

    @wrap(tool, compile_fx.FxGraphCache, "prepare_key", any_arguments=True)
    def _(call: Call) -> Any:
        result = call()
        if _current.compile is not None and _current.compile.graph_module is None:
            _current.compile.pytorchs_key = result[0]
        return result

    required = ("gm", "example_inputs", "inputs_to_check", "graph_kwargs")

    # PyTorch calls this function only if its own cache has missed.
    @wrap(tool, compile_fx, "fx_codegen_and_compile", *required, optional=["compile_region_name"])
    def _(call: Call) -> Any:
        compile = _current.compile
        if compile is None:
            return call()
        tool.attempt(lambda: _start(compile, call))
        try:
            graph = call()
        except _Hit as hit:
            return hit.args[0]
        if compile.shared is None:
            tool.fall_back("the graph was not lowered in this process")
        return graph

    @wrap(tool, compile_fx, "_recursive_post_grad_passes", "gm", any_arguments=True)
    def _(call: Call) -> Any:
        result, compile = call(), _current.compile
        if compile is not None and compile.graph_module is call["gm"]:
            graph = tool.attempt(lambda: _look_up(compile))
            if graph is not None:
                raise _Hit(graph)
        return result

    # This is the last step of a compile whose result PyTorch would cache.
    @wrap(tool, compile_fx.CompiledFxGraph, "set_triton_bundle", "triton_bundle")
    def _(call: Call) -> Any:
        compile = _current.compile
        if compile is None or compile.shared is None:
            return call()
        result = call(triton_bundle=compile.triton_bundle or call["triton_bundle"])
        tool.attempt(lambda: _finish(compile, call["self"]))
        return result
