"""The switches, variables and tools that affect Inductor's results and are not in its keys."""

from __future__ import annotations

import functools
import logging
import os
import re
import shutil
import subprocess

from _kiln_hook import files, host, nvidia, sources
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import COMPILER, DERIVED, FILE, GPU, OPTION, VARIABLE, Field, each

from ..triton import switches as triton
from . import compile_warnings
from .foreign_code import loaded
from .registrations import options

_VARIABLES = re.compile(
    r"(TORCH\w*|PYTORCH|INDUCTOR|ATEN|TRITON|MLIR|LLVM|NVPTX)_"
    r"|DISABLE_(LLVM|MMA|PTXAS|FAST)|NVIDIA_TF32_OVERRIDE"
)
# These variables only set locations, logging or parallelism, so they are not keyed. The tools that
# they name are keyed by content.
_IDLE_VARIABLES = re.compile(
    r"_(DIR|HOME|PATH|FILE|VERSION)$|CACHE|REDIS|THREADS|WORKER|POOL|ALLOC"
    r"|^TORCH(ELASTIC|_NCCL|_DIST|_LOGS|_TRACE|_CPP_LOG|_FR_)|^TRITON_SERVER"
)
# PyTorch's other configuration modules. Inductor's own is not listed, since PyTorch keys it.
OTHER_CONFIGS = (
    *("torch._dynamo.config", "torch._functorch.config", "torch._inductor.config_comms"),
    *("torch.compiler.config", "torch.fx.experimental._config"),
)
# The functions of torch._C that read torch.backends. They choose among kernels during tracing.
_BACKEND_SWITCHES = re.compile(
    r"_get_(\w+_sdp_enabled|math_sdp_allow\w+|sdp_priority_order|(cublas|cpu)_allow_[bf]\w+"
    r"|(cudnn|mkldnn|nnpack)_(enabled|benchmark|deterministic)|qengine)"
)
_PRECISIONS = [(owner, op) for owner in ("cuda", "mkldnn") for op in ("matmul", "conv", "rnn")]
# The TORCH_LOGS artifacts that come from Dynamo. Dynamo runs before any hit, so a hit skips none.
_DYNAMO_ARTIFACTS = re.compile(r"(verbose_)?guards|recompiles\w*|graph_breaks|trace_\w+|bytecode")


def is_logged() -> bool:
    """Whether the user has asked for a log of the steps that a hit would skip."""
    state = loaded("torch._logging._internal").log_state
    names = [name for name, level in state.get_log_level_pairs() if level < logging.WARNING]
    return (
        any(
            name == "torch" or name.startswith(("torch._inductor", "torch._functorch"))
            for name in names
        )
        or not all(map(_DYNAMO_ARTIFACTS.fullmatch, state.artifact_names))
        or bool(os.environ.get("TORCH_TRACE"))
    )


def variables() -> list[Field]:
    found = [*filter(_VARIABLES.match, os.environ), *nvidia.variables()]
    names = [x for x in found if not _IDLE_VARIABLES.search(x)]
    return each(VARIABLE, {name: os.environ[name] for name in names})


def of_triton() -> list[Field]:
    """Returns the fields that Triton's kernels depend on, except its build and the variables."""
    triton.require_on("triton")
    has_hook = triton.knob("triton", "runtime", "add_stages_inspection_hook")
    if has_hook or triton.is_set(triton.PLUGIN_VARIABLES):
        raise NotServed("a hook or a plugin takes part in Triton's compiles")
    # Inductor sets these two variables at its first kernel, which must not change the key.
    tasks = loaded("torch._inductor.runtime.compile_tasks")
    getattr(tasks, "_set_triton_libdevice_path", lambda: None)()
    pytorchs_ptxas = os.path.join(loaded("torch").__path__[0], "bin", "ptxas")
    named = [os.environ.get(f"TRITON_PTXAS{kind}_PATH") for kind in ("", "_BLACKWELL")]
    ptxas = [
        files.program(shutil.which(path) or path) if path and path != pytorchs_ptxas else None
        for path in named
    ]
    libdevice = os.environ.get("TRITON_LIBDEVICE_PATH")
    option_files = files.named_in(os.environ.get("PTXAS_OPTIONS", ""))
    return [
        (COMPILER, "ptxas", ptxas),
        (FILE, "libdevice.10.bc", libdevice and files.digest(libdevice)),
        *sources.of_named_files(option_files),
    ]


def _switch_name(getter: str) -> str:
    """Returns a switch's public name, such as torch.backends.cudnn.enabled for its getter."""
    name = re.sub(r"^(cudnn|mkldnn|nnpack)_(?!sdp)", r"\1.", getter.removeprefix("_get_"))
    name = name.replace("cublas_", "cuda.matmul.")
    return f"torch.backends.{'cuda.' if 'sdp' in name else ''}{name}"


def _switches() -> list[Field]:
    torch = loaded("torch")
    getters = filter(_BACKEND_SWITCHES.fullmatch, vars(torch._C))
    values = {_switch_name(name): getattr(torch._C, name)() for name in getters}
    for backend, op in _PRECISIONS:
        owner = "cudnn" if backend == "cuda" and op != "matmul" else backend
        precision = torch._C._get_fp32_precision_getter(backend, op)
        values[f"torch.backends.{owner}.{op}.fp32_precision"] = precision
    einsum = torch.backends.opt_einsum
    values["torch.backends.opt_einsum"] = einsum.is_available(), einsum.enabled, einsum.strategy
    values["torch.set_default_dtype"] = torch.get_default_dtype()
    values["torch.set_default_device"] = torch.get_default_device()
    values["torch.autograd.set_detect_anomaly"] = torch.is_anomaly_enabled()
    values["torch.inference_mode"] = torch.is_inference_mode_enabled()
    values["torch.autocast"] = [
        (torch.is_autocast_enabled(device), torch.get_autocast_dtype(device))
        for device in ("cpu", "cuda")
    ]
    # Only numeric and boolean options are keyed. Strings and sets are mostly about folders, logs
    # and Dynamo's own tracing.
    configured = [pair for config in OTHER_CONFIGS for pair in options(loaded(config))]
    numbers = [pair for pair in configured if type(pair[1]) in (bool, int, float)]
    return [
        *each(OPTION, {name: str(value) for name, value in values.items()}),
        # These may follow from a variable, so hints.py names those that the program has set.
        (DERIVED, "PyTorch's configuration", str(numbers)),
        (DERIVED, "the number of threads", torch.get_num_threads()),
    ]


@functools.cache
def _version_of(compiler: str | None) -> str | None:
    if compiler is None:
        return None
    asked = subprocess.run([compiler, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    return asked.stdout.hex()


def of_graph(device_types: set[str]) -> list[Field]:
    """Returns the settings that go into a graph's key.

    A graph is pickled for this Python, and its host code is made for this CPU and compiler.
    """
    fields: list[Field] = [
        *variables(),
        *_switches(),
        (COMPILER, "Python", host.python_abi()),
        (GPU, "the CPU's instruction sets", host.instruction_sets()),
        (OPTION, "the filters of warnings", compile_warnings.fatal_filters()),
    ]
    if device_types - {"cpu", "meta"}:
        return fields + of_triton()
    # The vector width in the C++ source is the widest that the compiler can build.
    named = loaded("torch._inductor.config").cpp.cxx
    names = named if isinstance(named, (list, tuple)) else [named]
    versions = [_version_of(shutil.which(name)) for name in names if name]
    return [*fields, (COMPILER, "the C++ compiler", versions)]


def ranks_compile_together() -> bool:
    """Returns whether compiles use collectives, in which a rank that missed would wait for ever."""
    config = loaded("torch._inductor.config")
    return host.in_process_group() and bool(
        config.reorder_for_compute_comm_overlap
        or config.distributed_max_autotune_gemm
        or config.aten_distributed_optimizations.enable_overlap_scheduling
        or loaded("torch._functorch.config")._sync_decision_cross_ranks
    )
