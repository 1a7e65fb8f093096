"""Compares Inductor's stored entries with fresh results, for --verify.

A pickle holds times and the numbers that PyTorch has given to this process's compiles. So the
entries are loaded, and the parts that decide what runs are compared.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from _kiln_hook.entries import NotComparable, Outputs, differing_parts

from ..triton.verify import code_in
from .foreign_code import loaded

# With any of these options, Inductor chooses code by timing it.
_TIMED_OPTIONS = (
    *("max_autotune", "max_autotune_gemm", "max_autotune_pointwise", "benchmark_fusion"),
    *("benchmark_combo_kernel", "triton.autotune_at_compile_time"),
)
# The parts of a graph that no timing decides.
_UNTIMED_PARTS = {"format", "FX graph", "mutated inputs", "devices"}
# A device assertion names its source file, which was in another cache folder in the first compile.
_ASSERTING_KERNELS = "kernels with assertions"
_AUTOGRAD_PARTS = (
    *("runtime_metadata", "maybe_subclass_meta"),
    *("num_fw_outs_saved_for_bw", "indices_of_inps_to_detach"),
)


def _without_comments(text: str) -> list[str]:
    """Returns the lines of code. Comments hold paths, and nodes' names from before the passes."""
    return [line for line in text.splitlines() if line.strip() and not re.match(r"\s*# ", line)]


def _cubins(graph: Any) -> dict[str, bytes]:
    return {
        f"{kernel.kernel_hash}/{file.filename}": file.payload
        for kernel in graph._triton_bundle.kernel_artifacts
        for file in kernel.artifacts
        if file.filename.endswith(".cubin")
    }


def _parts_of_graph(graph: Any, fresh_cubins: dict[str, bytes]) -> dict[str, object]:
    with loaded("torch.utils._python_dispatch")._disable_current_modes():
        constants = {name: str(value.tolist()) for name, value in (graph.constants or {}).items()}
    # Which of a kernel's configurations are compiled depends on the tunings that were known.
    cubins = _cubins(graph)
    kernels: dict[str, list[object]] = {"kernels": [], _ASSERTING_KERNELS: []}
    for name, fresh in fresh_cubins.items():
        part = _ASSERTING_KERNELS if b"__assertfail" in fresh else "kernels"
        kernels[part].append(code_in(cubins.get(name, fresh)))
    return {
        **kernels,
        "FX graph": _without_comments(graph.inductor_post_grad_graph_str or ""),
        "generated code": _without_comments(graph.source_code),
        "constants": constants,
        "mutated inputs": sorted(graph.mutated_input_idxs),
        "devices": [sorted(graph.device_types), sorted(graph.device_idxs)],
        "strides": graph.output_strides,
        "guards": graph.guards_expr,
    }


def compare_graphs(load: Callable[[Outputs], Any], stored: Outputs, fresh: Outputs) -> list[str]:
    cubins = _cubins(load(fresh))
    differing = differing_parts(lambda entry: _parts_of_graph(load(entry), cubins), stored, fresh)
    if not differing or _UNTIMED_PARTS & set(differing):
        return differing
    if differing == [_ASSERTING_KERNELS]:
        raise NotComparable("an assertion in a kernel holds the path of generated source")
    if "guards" in differing:
        raise NotComparable("the graph was compiled under other guards on its sizes")
    config = loaded("torch._inductor.config")
    for name in _TIMED_OPTIONS:
        if name in config._config and getattr(config, name):
            raise NotComparable(f"with {name}, Inductor chooses code by timing it")
    return differing


def compare_autograd(
    load: Callable[[Outputs], tuple[Any, object]], stored: Outputs, fresh: Outputs, *, has_gpu: bool
) -> list[str]:
    """Returns the names of the parts in which two autograd entries differ.

    `load` returns AOTAutograd's result and the keys of its graphs. The graphs themselves are
    compared separately.
    """

    def read(outputs: Outputs) -> dict[str, object]:
        entry, graphs = load(outputs)
        convention = repr([getattr(entry, name, None) for name in _AUTOGRAD_PARTS])
        return {"graphs": graphs, "calling convention": re.sub(r" at 0x\w+", "", convention)}

    differing = differing_parts(read, stored, fresh)
    may_pad = has_gpu and loaded("torch._inductor.config").shape_padding
    if differing and differing != ["format"] and may_pad:
        raise NotComparable("on a GPU, Inductor decides by timing whether to pad a matrix")
    return differing


def compare_tunings(stored: Outputs, fresh: Outputs) -> list[str]:
    def read(outputs: Outputs) -> dict[str, object]:
        (choice,) = map(json.loads, outputs.values())
        choice.pop("time_taken_ms", None)
        return {"candidates": choice.pop("configs_hash", None), "choice": choice}

    differing = differing_parts(read, stored, fresh)
    if differing == ["choice"]:
        raise NotComparable("the tuner's choice varies with its timings")
    return differing
