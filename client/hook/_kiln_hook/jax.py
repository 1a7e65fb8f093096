"""JAX's executables, behind the user's own cache folder if there is one."""

from __future__ import annotations

import copy
import os
import shutil
import sys
import threading
import time
from typing import Any

from . import host
from .entries import Key, Tool, key_of
from .patching import Call, Function, wrap
from .relay import Outputs

tool = Tool("jax")
_patched: set[str] = set()

_DEFAULT_LEAST_SECONDS = 1.0


class _Compile(threading.local):
    # Set while this thread is in a compile that Kiln serves.
    cache: _SharedCache | None = None


_compile = _Compile()


def _ptxas_version() -> str:
    """Of the one that XLA finds first."""
    wheels = getattr(sys.modules.get("jax._src.lib"), "cuda_path", None)
    folders = [f"{wheels}/bin"] if wheels else []
    folders += [os.environ.get("PATH", ""), "/usr/local/cuda/bin"]
    ptxas = shutil.which("ptxas", path=os.pathsep.join(folders))
    return host.version_of(ptxas) if ptxas else ""


class _SharedCache:
    def __init__(self, platform: str, least_seconds: Any) -> None:
        self.local: Any = None
        self._missed_at = time.monotonic()
        # JAX's key as it would be with no cache folder, where that differs.
        self.portable_key: str | None = None
        self._least_seconds = least_seconds.value
        # By default JAX keeps only slow compiles. A threshold of the user's own holds.
        is_default = self._least_seconds == _DEFAULT_LEAST_SECONDS
        self.threshold = least_seconds(0 if is_default else self._least_seconds)
        self._made_for = host.instruction_sets() if platform == "cpu" else _ptxas_version()

    def _key(self, jaxs_key: str) -> Key:
        portable = self.portable_key or jaxs_key
        return key_of(portable.rpartition("-")[0], portable, self._made_for, main=True)

    def get(self, key: str) -> Any:
        if self.local is not None and (found := self.local.get(key)):
            return found
        outputs = tool.find(self._key(key), lease=True)
        self._missed_at = time.monotonic()
        if outputs:
            self._keep_locally(key, outputs)
        return outputs.get("executable")

    def put(self, key: str, value: bytes) -> None:
        outputs = {"executable": value, "seconds": b"%f" % (time.monotonic() - self._missed_at)}
        tool.store(self._key(key), outputs)
        self._keep_locally(key, outputs)

    def _keep_locally(self, key: str, outputs: Outputs) -> None:
        if self.local is not None and float(outputs["seconds"]) >= self._least_seconds:
            self.local.put(key, outputs["executable"])


def _is_off(config: Any, options: Any) -> bool:
    """Whether the user wants no cache, or wants the compiler to run."""
    switches = ("compilation_cache_check_contents", "enable_pgle", "compilation_cache_expect_pgle")
    return (
        not config.enable_compilation_cache.value
        or any(getattr(config, name).value for name in switches if hasattr(config, name))
        or "--xla_dump_to" in os.environ.get("XLA_FLAGS", "")
        or "xla_dump_to" in dict(options.env_option_overrides)
    )


def _cache_for(compiler: Any, given: dict[str, Any]) -> _SharedCache | None:
    if not given or _is_off(compiler.config, given["compile_options"]):
        return None
    backend = given["backend"]
    processes = {device.process_index for device in backend.devices()}
    # Ranks autotune together, so one that hits would leave the others waiting.
    if compiler.distributed.global_state.client is not None or len(processes) > 1:
        tool.fall_back("distributed JAX is not served")
        return None
    if given["host_callbacks"]:
        tool.fall_back("JAX caches nothing that has a host callback")
        return None
    # XLA serializes a CPU executable that it has loaded without its code, and says nothing.
    if backend.platform == "cpu" and "jax.experimental.serialize_executable" in sys.modules:
        tool.fall_back("on the CPU, serialize_executable cannot save what came from a cache")
        return None
    return _SharedCache(backend.platform, compiler.config.persistent_cache_min_compile_time_secs)


def _key_without_folder(get_cache_key: Function, given: dict[str, Any]) -> Any:
    """The folder's path gets into JAX's key, through the options of XLA's own caches in it."""
    names = ("xla_gpu_per_fusion_autotune_cache_dir", "xla_gpu_kernel_cache_file")
    options = given["compile_options"]
    used = [
        name for name in names if getattr(options.executable_build_options.debug_options, name, "")
    ]
    if not used:
        return None
    options = copy.deepcopy(options)
    for name in used:
        setattr(options.executable_build_options.debug_options, name, "")
    return get_cache_key(**{**given, "compile_options": options})


def patch_cache(module: Any) -> None:
    @wrap(tool, module, "get_cache_key", "compile_options", any_arguments=True)
    def _(call: Call) -> Any:
        key = call()
        if _compile.cache is not None:
            given = call._bound.arguments
            _compile.cache.portable_key = tool.attempt(
                lambda: _key_without_folder(call.original, given)
            )
        return key

    @wrap(tool, module, "_get_cache", "backend")
    def _(call: Call) -> Any:
        local = call()
        if _compile.cache is None:
            return local
        _compile.cache.local = local
        return _compile.cache

    _patched.add("cache")


def patch_compiler(module: Any) -> None:
    @wrap(tool, module, "compile_or_get_cached", "backend", "host_callbacks", any_arguments=True)
    def _(call: Call) -> Any:
        cache = tool.attempt(lambda: _cache_for(module, call._bound.arguments))
        if cache is None:
            return call()
        outer, _compile.cache = _compile.cache, cache
        try:
            with tool.leases(), cache.threshold:
                return call()
        finally:
            _compile.cache = outer

    # JAX would show the wrapper's frames as the user's own.
    sys.modules["jax._src.traceback_util"].register_exclusion(os.path.dirname(__file__))
    _patched.add("compiler")


def check_patched(module: Any) -> None:
    if hasattr(module, "jit") and _patched != {"cache", "compiler"}:
        raise LookupError("it lacks jax._src.compilation_cache or jax._src.compiler")
