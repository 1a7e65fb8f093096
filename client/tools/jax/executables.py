"""Caches JAX's executables. If the user has given JAX a cache folder, that is searched first.

Kiln's key is JAX's own key, plus the module's metadata and the inputs that inputs.py finds. The
user's folder still uses JAX's unchanged key.
"""

from __future__ import annotations

import functools
import os
import re
import sys
import threading
import time
from typing import Any

from _kiln_hook import BASE_DIR, FOLDER, paths, sources
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import DERIVED, Key, key_of
from _kiln_hook.patching import Call, wrap

from . import hints, inputs, tool, tunings, verify

_patched: set[str] = set()

_DEFAULT_LEAST_SECONDS = 1.0
_METADATA_SWITCH = "compilation_cache_include_metadata_in_key"
# The switch's value alone does not tell a user's "false" from the default.
_metadata_switch_was_set = f"JAX_{_METADATA_SWITCH.upper()}" in os.environ


class _Compile(threading.local):
    # Set while this thread is in a compile that Kiln serves.
    cache: _SharedCache | None = None
    # Set while this thread is in a compile that is not served. JAX's own cache may still
    # answer.
    problem: Exception | None = None


_compile = _Compile()


def _metadata(module: Any) -> tuple[str | None, dict[str, str]]:
    """Returns the file names, lines, call stacks and scopes, which JAX by default does not key.

    The first result is None if the user has turned off the keying of metadata. The second result
    maps each file's path to the form in which it is keyed.
    """
    switch: Any = getattr(sys.modules["jax._src.config"], _METADATA_SWITCH, None)
    is_set_here = hasattr(switch, "get_local") and isinstance(switch.get_local(), bool)
    if switch is not None and (_metadata_switch_was_set or is_set_here) and not switch.value:
        return None, {}
    # JAX's key has the rest of the module, and leaves out any addresses in it.
    text = module.operation.get_asm(enable_debug_info=True, large_elements_limit=1)
    return paths.keyed_locations("\n".join(re.findall(r"loc\(.*", text)))


class _SharedCache:
    """The cache that JAX is given for one compile.

    A call with an argument that Kiln does not know goes only to the user's own cache.
    """

    def __init__(self, least_seconds: Any) -> None:
        # JAX's cache in the user's folder, if there is one.
        self.local: Any = None
        self._least_seconds = least_seconds.value
        # By default JAX stores only slow compiles, and Kiln lifts that threshold. A threshold that
        # the user has changed still applies.
        is_default = self._least_seconds == _DEFAULT_LEAST_SECONDS
        self.threshold = least_seconds(0 if is_default else self._least_seconds)
        # The call in which JAX made its key. Kiln's key is made from it if the user's folder
        # misses.
        self.key_call: Call | None = None
        self.key: Key | None = None
        # The call that runs XLA, which --verify may repeat.
        self.compile_call: Call | None = None
        # Why a correct entry's metadata may differ from this compile's, or "" if it may not.
        self._why_metadata_varies = ""
        self._missed_at = time.monotonic()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.local, name)

    def _make_key(self, jaxs_key: str) -> Key | None:
        if (call := self.key_call) is None:
            return None
        options = call["compile_options"]
        if self.local is not None:
            jaxs_key = call(compile_options=inputs.without_cache_folder(options))
        metadata, keyed_paths = _metadata(call["module"])
        if metadata is None:
            self._why_metadata_varies = "the program has JAX leave the metadata out of its key"
        elif any(path != keyed for path, keyed in keyed_paths.items()):
            self._why_metadata_varies = "the executable holds the path of generated source"
        digests = inputs.named_files(options)
        fields = inputs.toolchain(call["backend"].platform, options)
        fields.append((DERIVED, "the computation", [jaxs_key, metadata, digests]))
        hinted = hints.of_compile(call["module"], options, call["backend"])
        hinted += sources.of_traced_files(keyed_paths) + sources.of_named_files(digests)
        return key_of(jaxs_key.rpartition("-")[0], fields, hints=hinted)

    def _store(self, executable: bytes, seconds: float) -> None:
        if self.key is None or self.key_call is None:
            return
        # This raises if the compile, or anything else, has changed one of the files.
        inputs.named_files(self.key_call["compile_options"])
        compare = functools.partial(verify.compare, self.compile_call, self._why_metadata_varies)
        outputs = {"executable": executable, "seconds": b"%f" % seconds, **verify.host_outputs()}
        tool.put(self.key, outputs, compare=compare)

    def get(self, key: str, *arguments: Any, **keywords: Any) -> Any:
        if self.local is not None and (found := self.local.get(key, *arguments, **keywords)):
            return found
        if not arguments and not keywords:
            self.key = tool.attempt(lambda: self._make_key(key))
        outputs = tool.get(self.key, lease=True) if self.key else {}
        self._missed_at = time.monotonic()
        if not outputs:
            return None
        if self.local is not None and float(outputs["seconds"]) >= self._least_seconds:
            self.local.put(key, outputs["executable"])
        return outputs["executable"]

    def put(self, key: str, value: bytes, *arguments: Any, **keywords: Any) -> None:
        seconds = time.monotonic() - self._missed_at
        if not arguments and not keywords:
            tool.attempt(lambda: self._store(value, seconds))
        if self.local is not None and seconds >= self._least_seconds:
            self.local.put(key, value, *arguments, **keywords)


def _require_servable(call: Call) -> None:
    if problem := inputs.why_unkeyable(call["compile_options"]):
        raise problem
    backend = call["backend"]
    # Ranks autotune together, so one that hits would leave the others waiting.
    if inputs.is_distributed(backend):
        raise NotServed("the executables of distributed JAX are not served")
    if call["host_callbacks"]:
        raise NotServed("JAX does not cache a function that has a host callback")
    # If XLA has loaded a CPU executable from a cache, it silently serializes it without its code.
    if backend.platform == "cpu" and "jax.experimental.serialize_executable" in sys.modules:
        raise NotServed("on the CPU, serialize_executable cannot save what came from a cache")


def _watch_metadata_switch(switch: Any) -> None:
    earlier_hook = switch._update_global_hook

    def note(*arguments: Any, **keywords: Any) -> None:
        global _metadata_switch_was_set
        _metadata_switch_was_set = True
        if earlier_hook is not None:
            earlier_hook(*arguments, **keywords)

    switch._update_global_hook = note


def patch_cache(module: Any) -> None:
    # Whatever else this function is given goes into JAX's key, and so into Kiln's.
    @wrap(tool, module, "get_cache_key", "module", "compile_options", "backend", any_arguments=True)
    def _(call: Call) -> Any:
        if _compile.cache is not None:
            _compile.cache.key_call = call
        return call()

    @wrap(tool, module, "_get_cache", "backend")
    def _(call: Call) -> Any:
        local = call()
        if _compile.cache is None:
            return local
        _compile.cache.local = local
        return _compile.cache

    if hasattr(module.config, _METADATA_SWITCH):
        _watch_metadata_switch(getattr(module.config, _METADATA_SWITCH))
    _patched.add("cache")


def patch_compiler(module: Any) -> None:
    required = ("backend", "compile_options", "host_callbacks")
    optional = ("computation", "devices", "executable_devices", "pgle_profiler")

    @wrap(tool, module, "compile_or_get_cached", *required, optional=optional)
    def _(call: Call) -> Any:
        outer = _compile.cache, _compile.problem
        _compile.cache = _compile.problem = None
        try:
            with tool.scope(hints.name_of(call.get("computation"))):
                try:
                    _require_servable(call)
                except NotServed as problem:
                    _compile.problem = problem
                if _compile.problem is not None:
                    return call()
                _compile.cache = _SharedCache(module.config.persistent_cache_min_compile_time_secs)
                with _compile.cache.threshold:
                    return call()
        finally:
            _compile.cache, _compile.problem = outer

    # JAX calls this function only if no cache has answered. Its name depends on the release.
    name = next(filter(vars(module).get, ("backend_compile_and_load", "backend_compile")))

    @wrap(tool, module, name, "backend", "options", any_arguments=True)
    def _(call: Call) -> Any:
        cache = _compile.cache
        if _compile.problem is not None:
            tool.give_up(_compile.problem)
        elif cache is not None and cache.key is None:
            tool.fall_back("JAX compiled this function without consulting its compilation cache")
        elif cache is not None and cache.key is not None:
            # After a hit, JAX compiles only if it could not load the executable.
            tool.reject(cache.key)
            cache.compile_call = call
        return tunings.compile_with_shared_tunings(call)

    # JAX would take the hook's frames for the user's own, in tracebacks and in the metadata.
    for name in ("traceback_util", "source_info_util"):
        sys.modules[f"jax._src.{name}"].register_exclusion(FOLDER)
    _patched.add("compiler")


def patch_lowering(module: Any) -> None:
    """Under --base-dir, makes JAX write relative paths into the metadata."""
    for name in ("get_canonical_source_file", "_code_to_filename"):
        if BASE_DIR and hasattr(module, name):

            @wrap(tool, module, name, any_arguments=True)
            def _(call: Call) -> Any:
                path = call()
                return path and paths.relative(path)


def check_patched(module: Any) -> None:
    if hasattr(module, "jit"):
        if _patched != {"cache", "compiler"}:
            raise LookupError("it lacks jax._src.compilation_cache or jax._src.compiler")
        hints.remember_config(module.config)
