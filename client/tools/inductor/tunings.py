"""Serves the configuration that Inductor's tuner has chosen for a kernel on a model of GPU.

A hit skips all timing, so nothing would correct a bad choice later. Each configuration is therefore
timed twice before a choice is shared, and no choice is shared if any configuration has failed.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import os
import time
from typing import Any

from _kiln_hook import host
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import COMPILER, DERIVED, GPU, Key, key_of
from _kiln_hook.patching import Call, wrap

from . import compiler_settings, tool, verify
from .foreign_code import loaded

_TUNING_FILE = "tuning.json"

# What Kiln has served, by key and local file. One kernel is looked up at several steps.
_served: dict[tuple[bytes, str], bytes] = {}


def _name(inductor_meta: Any) -> str:
    return f"tuning of {inductor_meta.get('kernel_name', 'a kernel')}"


def _key(cache: Any) -> Key:
    kernel = getattr(cache, "kiln_kernel", None)
    config, cuda = loaded("torch._inductor.config"), loaded("torch").cuda
    if kernel is None or config.autotune_remote_cache is not None:
        raise NotServed("Inductor does not keep this tuning in its local cache", "switched_off")
    # A compile worker does not know the GPU. Its parent asks before it tunes.
    gpu = host.gpu_model(cuda.current_device()) if cuda.is_initialized() else None
    if gpu is None:
        raise NotServed("a kernel is tuned on a device that is not a CUDA GPU")
    fields = [
        (DERIVED, "the kernel", [kernel, cache.configs_hash]),
        (GPU, "the GPU", gpu),
        (COMPILER, "PyTorch", loaded("torch._inductor.codecache").torch_key().hex()),
        *compiler_settings.variables(),
        *compiler_settings.of_triton(),
    ]
    return key_of("tuning", fields, shown_as=getattr(cache, "kiln_name", ""), auxiliary=True)


def _key_if_served(cache: Any) -> Key | None:
    """Returns the key, or None without counting a fall-back. It is for steps that time nothing."""
    with contextlib.suppress(NotServed):
        return _key(cache)
    return None


def _cache_of(tuner: Any) -> Any:
    return getattr(tuner.save_cache_hook, "__self__", None)


def _key_by_cubins(tuner: Any) -> None:
    """Adds the digests of the compiled cubins to the key of a kernel that the program has written.

    The source of such a kernel is not enough, since it may import what it depends on.
    """
    cache = _cache_of(tuner)
    if getattr(cache, "kiln_kernel", None):
        cubins = [getattr(each.kernel, "asm", {}).get("cubin") for each in tuner.compile_results]
        digests = [hashlib.sha256(cubin).hexdigest() for cubin in cubins if cubin]
        cache.kiln_kernel = [*cache.kiln_kernel, *digests] if all(cubins) else None


def _has_failed(tuner: Any) -> bool:
    parts = [tuner, *tuner.compile_results]
    return any(getattr(each, "kiln_has_failed", False) for each in parts)


def _note_failure(call: Call) -> Any:
    """Runs the call, and marks its object as failed for any error but a lack of resources.

    Inductor drops a configuration that fails. Only a lack of resources is sure to recur.
    """
    try:
        return call()
    except Exception as problem:
        if type(problem).__name__ != "OutOfResources":
            # The mark is pickled with the tuner, so it also comes back from a compile worker.
            call["self"].kiln_has_failed = True
        raise


def _fetch(cache: Any) -> bool:
    """Copies Kiln's choice into Inductor's cache folder, if Kiln has a choice."""
    key = _key_if_served(cache)
    if key is None:
        return False
    local, path = cache.local_cache
    if data := _served.get((key.digest, path)) or tool.probe(key).get(_TUNING_FILE):
        _served[key.digest, path] = data
        local.put(path, json.loads(data))
    return bool(data)


def _stored_launcher(tuner: Any) -> Any:
    """Returns a launcher for the stored choice, or None if Kiln has no choice.

    It is called just before a kernel is timed, since Inductor may not have looked the choice up in
    this process.
    """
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
            cache.kiln_name = _name(meta)
        return cache

    @wrap(tool, cache_class, "_read")
    def _(call: Call) -> Any:
        found = call()
        return call() if not found and _fetch(call["self"]) else found


def _store(tuner: Any, started: float) -> None:
    cache = _cache_of(tuner)
    if (key := _key_if_served(cache)) is None:
        return
    if _has_failed(tuner):
        raise NotServed("a configuration of the kernel has failed", "not_stored")
    local, path = cache.local_cache
    if choice := local.get(path):
        outputs, seconds = {_TUNING_FILE: json.dumps(choice).encode()}, time.monotonic() - started
        tool.put(key, outputs, compare=verify.compare_tunings, seconds=seconds)


def _choose(call: Call) -> Any:
    """Replaces `autotune_to_one_config`: uses a stored choice, or else tunes and stores one."""
    tuner = call["self"]
    if tuner.custom_kernel:
        _key_by_cubins(tuner)
    if launcher := tool.attempt(lambda: _stored_launcher(tuner)):
        tuner.launchers = [launcher]
        # Inductor's timing ends with this reset, and a kernel may rely on it.
        tuner.reset_to_zero_args(*call["args"], **call["kwargs"])
        return None
    if _has_failed(tuner):
        # PyTorch may drop the results that carry the mark once it has chosen.
        tuner.kiln_has_failed = True
    if not tool.attempt(lambda: _key(_cache_of(tuner))):
        return call()
    time_once, timings, started = tuner.bench, [], time.monotonic()

    def time_twice(*arguments: Any, **keywords: Any) -> Any:
        # A disturbance can only make a kernel look slower than it is.
        timings.append(min(time_once(*arguments, **keywords) for _ in range(2)))
        return timings[-1]

    tuner.bench = time_twice
    try:
        result = call()
    finally:
        del tuner.bench
    if not any(map(math.isfinite, timings)):
        tuner.kiln_has_failed = True
    # With coordinate descent, this choice is only where the search starts.
    if not tuner.inductor_meta.get("coordinate_descent_tuning"):
        tool.attempt(lambda: _store(tuner, started))
    elif tuner.custom_kernel:
        tool.fall_back("the program's own kernel is tuned by coordinate descent", "not_stored")
    return result


def patch(heuristics: Any) -> None:
    tuner_class = heuristics.CachingAutotuner
    _patch_cache(heuristics.AutotuneCache)
    wrap(tool, tuner_class, "_precompile_config", any_arguments=True)(_note_failure)
    for result_class in (heuristics.StaticTritonCompileResult, heuristics.TritonCompileResult):
        wrap(tool, result_class, "make_launcher", any_arguments=True)(_note_failure)

    @wrap(tool, tuner_class, "autotune_to_one_config", "args", "kwargs")
    def _(call: Call) -> Any:
        with tool.scope(_name(call["self"].inductor_meta), auxiliary=True):
            return _choose(call)

    @wrap(tool, tuner_class, "coordinate_descent_tuning", any_arguments=True)
    def _(call: Call) -> Any:
        tuner, started = call["self"], time.monotonic()
        if tuner.custom_kernel:
            return call()
        with tool.scope(_name(tuner.inductor_meta), auxiliary=True):
            launcher = tool.attempt(lambda: _stored_launcher(tuner))
            if launcher is None:
                launcher = call()
                tool.attempt(lambda: _store(tuner, started))
            return launcher
