"""The configuration that Inductor's tuner has chosen for one kernel on one model of GPU.

A hit skips all timing, so nothing would correct a bad choice later. Each configuration is
therefore timed twice before a choice is shared, and none is shared if any of them has failed.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
from typing import Any

from _kiln_hook import host
from _kiln_hook.keys import DERIVED, Key, key_of
from _kiln_hook.patching import Call, wrap

from . import compiler_settings, tool
from .foreign_code import loaded

_TUNING_FILE = "tuning.json"


def _key(cache: Any) -> Key | None:
    """None in a compile worker, which does not know the GPU. Its parent asks before it tunes."""
    kernel = getattr(cache, "kiln_kernel", None)
    config, cuda = loaded("torch._inductor.config"), loaded("torch").cuda
    if kernel is None or config.autotune_remote_cache is not None or not cuda.is_initialized():
        return None
    gpu = host.gpu_model(cuda.current_device())
    if gpu is None:
        return None
    build = loaded("torch._inductor.codecache").torch_key().hex()
    settings = [compiler_settings.variables(), compiler_settings.of_triton()]
    return key_of(
        "tuning",
        [(DERIVED, "an input", [kernel, cache.configs_hash, gpu, build, settings])],
        auxiliary=True,
    )


def _cache_of(tuner: Any) -> Any:
    return getattr(tuner.save_cache_hook, "__self__", None)


def _key_by_cubins(tuner: Any) -> None:
    """The source of a kernel that the program has written may import what it depends on."""
    cache = _cache_of(tuner)
    if getattr(cache, "kiln_kernel", None):
        cubins = [getattr(each.kernel, "asm", {}).get("cubin") for each in tuner.compile_results]
        digests = [hashlib.sha256(cubin).hexdigest() for cubin in cubins if cubin]
        cache.kiln_kernel = [*cache.kiln_kernel, *digests] if all(cubins) else None


def _has_failed(tuner: Any) -> bool:
    parts = [tuner, *tuner.compile_results]
    return any(getattr(each, "kiln_has_failed", False) for each in parts)


def _note_failure(call: Call) -> Any:
    """Inductor drops a configuration that fails. A lack of resources is the only lasting cause."""
    try:
        return call()
    except Exception as problem:
        if type(problem).__name__ != "OutOfResources":
            # The mark is pickled with the tuner, so it also comes back from a compile worker.
            call["self"].kiln_has_failed = True
        raise


def _fetch(cache: Any) -> bool:
    """Copies Kiln's choice into Inductor's cache folder, if Kiln has a choice."""
    key = _key(cache)
    data = tool.get(key).get(_TUNING_FILE) if key else None
    if data is not None:
        local, path = cache.local_cache
        local.put(path, json.loads(data))
    return data is not None


def _stored_launcher(tuner: Any) -> Any:
    """Asks just before a kernel is timed, since Inductor may not have asked in this process."""
    cache = _cache_of(tuner)
    configs = [launcher.config for launcher in tuner.launchers]
    best = cache.read_best(tuner.inductor_meta, configs) if _fetch(cache) else None
    for launcher in tuner.launchers:
        if launcher.config is best:
            return launcher
    # Coordinate descent may have found a configuration that is not among the candidates.
    if best is not None and tuner.fn.fn is None:
        tuner.fn = tuner._reload_kernel().fn
    return None if best is None else tuner._precompile_config(best).make_launcher()


def _patch_cache(cache_class: Any) -> None:
    @wrap(tool, cache_class, "create", "inductor_meta", "filename", "configs_hash")
    def _(call: Call) -> Any:
        cache, meta = call(), call["inductor_meta"]
        if cache is not None and cache.local_cache and meta.get("autotune_remote_cache") is None:
            # The file's name is a digest of the kernel's source, its signature and its sizes.
            tag = loaded("torch.compiler.config").cache_key_tag
            cache.kiln_kernel = [os.path.basename(call["filename"]), meta.get("backend_hash"), tag]
        return cache

    @wrap(tool, cache_class, "_read")
    def _(call: Call) -> Any:
        found = call()
        return call() if not found and _fetch(call["self"]) else found


def _store(tuner: Any) -> None:
    cache = _cache_of(tuner)
    key = _key(cache)
    if key is not None and not _has_failed(tuner):
        local, path = cache.local_cache
        if choice := local.get(path):
            tool.put(key, {_TUNING_FILE: json.dumps(choice).encode()})


def patch(heuristics: Any) -> None:
    tuner_class = heuristics.CachingAutotuner
    _patch_cache(heuristics.AutotuneCache)
    wrap(tool, tuner_class, "_precompile_config", any_arguments=True)(_note_failure)
    for result_class in (heuristics.StaticTritonCompileResult, heuristics.TritonCompileResult):
        wrap(tool, result_class, "make_launcher", any_arguments=True)(_note_failure)

    @wrap(tool, tuner_class, "autotune_to_one_config", "args", "kwargs")
    def _(call: Call) -> Any:
        tuner = call["self"]
        if tuner.custom_kernel:
            _key_by_cubins(tuner)
        if launcher := tool.attempt(lambda: _stored_launcher(tuner)):
            tuner.launchers = [launcher]
            # Timing ends with this step, and a kernel may count on it.
            tuner.reset_to_zero_args(*call["args"], **call["kwargs"])
            return None
        if _has_failed(tuner):
            # PyTorch may drop the results that carry the mark once it has chosen.
            tuner.kiln_has_failed = True
        if not tool.attempt(lambda: _key(_cache_of(tuner))):
            return call()
        time_once, timings = tuner.bench, []

        def time_twice(*arguments: Any, **keywords: Any) -> Any:
            # A disturbance can only make a kernel look slower than it is.
            timings.append(min(time_once(*arguments, **keywords) for _ in range(2)))
            return timings[-1]

        tuner.bench = time_twice
        try:
            result = call()
        finally:
            del tuner.bench
        # With coordinate descent, this choice is only where the search starts.
        is_final = not tuner.inductor_meta.get("coordinate_descent_tuning")
        if not any(map(math.isfinite, timings)):
            tuner.kiln_has_failed = True
        if is_final:
            tool.attempt(lambda: _store(tuner))
        return result

    @wrap(tool, tuner_class, "coordinate_descent_tuning", any_arguments=True)
    def _(call: Call) -> Any:
        tuner = call["self"]
        if tuner.custom_kernel:
            return call()
        launcher = tool.attempt(lambda: _stored_launcher(tuner))
        if launcher is None:
            launcher = call()
            tool.attempt(lambda: _store(tuner))
        return launcher
