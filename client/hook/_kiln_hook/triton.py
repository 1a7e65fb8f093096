"""Triton's kernels and launchers, behind its own cache folder, and its autotuner's timings."""

from __future__ import annotations

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from . import host, triton_globals
from .entries import Key, Tool, key_of
from .patching import Call, require, wrap

tool = Tool("triton")
_patched: set[str] = set()

# With any of these, the user wants the compiler to run, or what it makes is not in the key.
_SWITCHES = {
    "TRITON_ALWAYS_COMPILE": "always_compile",
    "TRITON_KERNEL_DUMP": "dump_ir",
    "TRITON_KERNEL_OVERRIDE": "override",
}
_DIAGNOSTICS = (
    *("MLIR_ENABLE_DUMP", "MLIR_ENABLE_TIMING", "MLIR_ENABLE_REMARK", "MLIR_ENABLE_DIAGNOSTICS"),
    *("LLVM_IR_ENABLE_DUMP", "LLVM_ENABLE_TIMING", "NVPTX_ENABLE_DUMP", "USE_IR_LOC"),
    *("TRITON_DUMP_PTXAS_LOG", "TRITON_ENABLE_LLVM_DEBUG", "TRITON_REPRODUCER_PATH"),
)


class _Compile(threading.local):
    # What this thread is compiling.
    source: Any = None


_compile = _Compile()


def _knob(group: str, name: str, variable: str) -> bool:
    """Before 3.4 there are only variables."""
    knobs = getattr(sys.modules.get("triton.knobs"), group, None)
    return bool(getattr(knobs, name, os.environ.get(variable) == "1"))


def _is_on() -> bool:
    switched = any(_knob("compilation", name, variable) for variable, name in _SWITCHES.items())
    return not switched and all(os.environ.get(name, "") in ("", "0") for name in _DIAGNOSTICS)


def _kernel_key(folder: str, name: str) -> Key:
    # A file of IR has neither.
    kernel, constants = (getattr(_compile.source, part, {}) for part in ("fn", "constants"))
    read = triton_globals.describe([kernel, *constants.values()])
    # Triton keys the first ptxas that its process met, and Inductor names another later.
    paths = [os.environ.get(f"TRITON_PTXAS{kind}_PATH") for kind in ("", "_BLACKWELL")]
    versions = [host.version_of(path) if path else "" for path in paths]
    binary_only = _knob("compilation", "store_binary_only", "TRITON_STORE_BINARY_ONLY")
    return key_of(
        name.removesuffix(".json"), "kernel", folder, read, versions, binary_only, main=True
    )


def _launcher_key(folder: str, name: str) -> Key:
    return key_of(name, "launcher", folder, host.python_abi())


def _store_kernel(key: Key, metadata: str, group: dict[str, str]) -> None:
    try:
        outputs = {name: Path(path).read_bytes() for name, path in group.items()}
    except OSError as problem:
        return tool.fall_back(f"its cache folder cannot be read: {problem.strerror}")
    # Triton keys the path of such a file, and not its content.
    if json.loads(outputs[metadata]).get("ir_override"):
        return tool.fall_back("a kernel has ir_override")
    tool.store(key, outputs)


def patch_cache(module: Any) -> None:
    local: Any = module.FileCacheManager
    require(local.get_file, "filename")
    require(local.put, "data", "filename")
    require(local.get_group, "filename")
    require(local.put_group, "filename", "group")

    class SharedCacheManager(local):  # type: ignore[misc]
        # A manager lasts for one compile, whose key takes a walk of the kernel's source.
        _kiln_key: Key | None = None

        def _key_for(self, filename: str) -> Key:
            self._kiln_key = self._kiln_key or _kernel_key(self.key, filename)
            return self._kiln_key

        def get_group(self, filename: str) -> Any:
            group = super().get_group(filename)
            if group or _compile.source is None:
                return group
            outputs = tool.attempt(lambda: tool.find(self._key_for(filename), lease=True))
            if not outputs or filename not in outputs:
                return group
            group = {name: local.put(self, data, name) for name, data in outputs.items()}
            super().put_group(filename, group)
            return group

        def put_group(self, filename: str, group: dict[str, str]) -> Any:
            result = super().put_group(filename, group)
            if _compile.source is not None:
                tool.attempt(lambda: _store_kernel(self._key_for(filename), filename, group))
            return result

        def get_file(self, filename: str) -> Any:
            path = super().get_file(filename)
            if path is not None or not filename.endswith(".so"):
                return path
            outputs = tool.find(_launcher_key(self.key, filename))
            return local.put(self, outputs[filename], filename) if filename in outputs else None

        def put(self, data: Any, filename: str, *arguments: Any, **keywords: Any) -> Any:
            path = super().put(data, filename, *arguments, **keywords)
            if filename.endswith(".so") and isinstance(data, bytes):
                tool.store(_launcher_key(self.key, filename), {filename: data})
            return path

    @wrap(tool, module, "get_cache_manager", "key")
    def _(call: Call) -> Any:
        manager = call()
        if type(manager) is local and tool.attempt(lambda: manager.key and _is_on()):
            manager.__class__ = SharedCacheManager
        return manager

    _patched.add("cache")


def patch_compiler(module: Any) -> None:
    @wrap(tool, module, "compile", "src", any_arguments=True)
    def _(call: Call) -> Any:
        outer = _compile.source
        _compile.source = call["src"]
        try:
            with tool.leases():
                return call()
        finally:
            _compile.source = outer


def _describe(value: Any, by_value: bool) -> str:
    if hasattr(value, "data_ptr"):
        return f"{value.dtype} {tuple(getattr(value, 'shape', ())) if by_value else ''}"
    if hasattr(value, "block_shape") and hasattr(value, "base"):
        return f"descriptor of {_describe(value.base, by_value)}"
    return str(triton_globals.describe([value])) if by_value else type(value).__name__


def _keeps_tunings(tuner: Any) -> bool:
    knobs = getattr(sys.modules.get("triton.knobs"), "autotuning", None)
    chosen = "TRITON_CACHE_AUTOTUNING" in os.environ or "cache" in getattr(knobs, "__dict__", ())
    cache = getattr(sys.modules.get("triton.knobs"), "cache", None)
    return (
        _is_on()
        and not (chosen and not _knob("autotuning", "cache", "TRITON_CACHE_AUTOTUNING"))
        and not _knob("runtime", "interpret", "TRITON_INTERPRET")
        and not _knob("cache", "manager_class", "")
        and (cache is not None or "TRITON_CACHE_MANAGER" not in os.environ)
        # A user's own may have effects, or wait for other ranks.
        and getattr(tuner.do_bench, "__module__", "").startswith("triton.")
    )


def _tuning_key(tuner: Any, config: Any, arguments: Any, meta: dict[str, Any]) -> Key | None:
    if not _keeps_tunings(tuner):
        return None
    gpu = host.gpu_model(sys.modules["triton"].runtime.driver.active.get_current_device())
    if gpu is None:
        return None
    kernel = tuner.fn
    while not hasattr(kernel, "params"):
        kernel = kernel.fn
    # Triton's own key leaves out constants, and a configuration that suits one program's may not
    # even fit another's. A heuristic below the tuner may make a constant of any argument.
    decisive = {*tuner.keys, *(param.name for param in kernel.params if param.is_constexpr)}
    given = {**dict(zip(tuner.arg_names, arguments)), **meta}
    given.pop("grid", None)
    values = {
        name: _describe(
            value, name in decisive or name not in tuner.arg_names or kernel is not tuner.fn
        )
        for name, value in sorted(given.items())
    }
    cache, compiler = sys.modules["triton.runtime.cache"], sys.modules["triton.compiler.compiler"]
    build = (cache if hasattr(cache, "triton_key") else compiler).triton_key()
    variables = sorted(compiler.get_cache_invalidating_env_vars().items())
    parts = [build, variables, gpu, triton_globals.describe([kernel]), str(config), values]
    return key_of(kernel.__name__, "timing", *parts)


def _is_timing(result: Any) -> bool:
    """Only these come back from JSON as they were."""
    return all(type(each) is float for each in (result if type(result) is list else [result]))


def patch_autotuner(module: Any) -> None:
    # The tuner still chooses, and runs its hooks. Only the measuring is saved.
    @wrap(tool, module.Autotuner, "_bench", "args", "config", "meta")
    def _(call: Call) -> Any:
        tuner, arguments, config, meta = (call[name] for name in ("self", "args", "config", "meta"))
        key = tool.attempt(lambda: _tuning_key(tuner, config, arguments, meta))
        with tool.leases():
            if key and (found := tool.find(key, lease=not host.in_process_group())):
                return json.loads(found["timing.json"])
            result = call()
            if key and _is_timing(result):
                tool.store(key, {"timing.json": json.dumps(result).encode()})
            return result


def check_patched(module: Any) -> None:
    if hasattr(module, "jit") and "cache" not in _patched:
        raise LookupError("there is no triton.runtime.cache")


def hide_from_dynamo(module: Any) -> None:
    """Or torch.compile would trace the wrappers above, where it skips Triton's own code."""
    if hasattr(module, "add"):
        module.add(__package__)
