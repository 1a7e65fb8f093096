"""Inductor's graphs and tunings, through its remote caches.

Its switches are answered here and never set: they would reach children that have no hook, and one
is written into generated code, where it outlives the run.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from . import host
from .entries import Key, Tool, key_of
from .patching import Call, wrap

tool = Tool("inductor")

_GRAPHS, _AUTOGRAD, _TUNINGS = "RemoteFxGraphCache", "RemoteAOTAutogradCache", "RemoteAutotuneCache"
# By the name of Inductor's class, a subclass of it that has Kiln as its backend.
_classes: dict[str, Any] = {}
# A worker learns of the user's own switch only from the kernels that it is sent.
_user_shares_tunings = False


def _is_left_to_kiln(kind: str) -> bool:
    """Whether the user has neither turned this cache off nor given it a backend."""
    if kind not in _classes or _classes[kind].__base__.backend_override_cls:
        return False
    config = sys.modules["torch._inductor.config"]
    if config.force_disable_caches or config.trace.enabled:
        return False
    if kind == _TUNINGS:
        return config.autotune_remote_cache is None and not _user_shares_tunings
    graphs = bool(config.fx_graph_cache) and config.fx_graph_remote_cache is None
    if kind == _GRAPHS:
        return graphs
    autograd = sys.modules["torch._functorch.config"]
    is_unset = autograd.enable_remote_autograd_cache is None
    return graphs and is_unset and bool(autograd.enable_autograd_cache)


def _serves(kind: str) -> bool:
    return bool(tool.attempt(lambda: _is_left_to_kiln(kind)))


def _key(kind: str, inductors_key: str) -> Key:
    # A graph's host code is made for this CPU, and pickled for this Python.
    cpu = [host.instruction_sets(), os.environ.get("ATEN_CPU_CAPABILITY")]
    name = {_GRAPHS: "graph", _AUTOGRAD: "autograd graph", _TUNINGS: "tuning"}[kind]
    made_for = [] if kind == _TUNINGS else [cpu, host.python_abi()]
    return key_of(name, inductors_key, made_for, main=kind == _GRAPHS)


def _backend(base: Any, kind: str) -> Any:
    class KilnBackend(base):  # type: ignore[misc]
        pass

    @wrap(tool, KilnBackend, "_get", "key")
    def _(call: Call) -> bytes | None:
        # The others are stored long after their miss, perhaps by another process.
        lease = kind == _GRAPHS and not host.in_process_group()
        return tool.find(_key(kind, call["key"]), lease=lease).get("entry.json")

    @wrap(tool, KilnBackend, "_put", "key", "data")
    def _(call: Call) -> None:
        tool.store(_key(kind, call["key"]), {"entry.json": call["data"]}, timed=kind == _GRAPHS)

    return KilnBackend


def patch_remote_cache(module: Any) -> None:
    base = module.RemoteCacheBackend
    if not hasattr(module.RemoteCache, "backend_override_cls"):
        raise TypeError("RemoteCache has no backend_override_cls")
    classes = {
        kind: type(kind, (getattr(module, kind),), {"backend_override_cls": _backend(base, kind)})
        for kind in (_GRAPHS, _AUTOGRAD, _TUNINGS)
    }

    @wrap(tool, module, "create_cache", "key", "oss_cache_cls", any_arguments=True)
    def _(call: Call) -> Any:
        kind = call["oss_cache_cls"]
        return _classes[kind](call["key"]) if _serves(kind) else call()

    _classes.update(classes)


def patch_graph_switch(module: Any) -> None:
    @wrap(tool, module, "should_use_remote_fx_graph_cache")
    def _(call: Call) -> Any:
        return call() or _serves(_GRAPHS)


def patch_autograd_switch(module: Any) -> None:
    @wrap(tool, module, "should_use_remote_autograd_cache")
    def _(call: Call) -> Any:
        return call() or _serves(_AUTOGRAD)


def patch_tuning_switch(module: Any) -> None:
    @wrap(tool, module, "_should_use_remote_autotune_cache", "inductor_meta")
    def _(call: Call) -> Any:
        global _user_shares_tunings
        inductor_meta = call["inductor_meta"]
        if call():
            _user_shares_tunings = True
            return True
        is_unset = inductor_meta.get("autotune_remote_cache") is None
        return is_unset and inductor_meta.get("autotune_local_cache", True) and _serves(_TUNINGS)


def patch_compiler(module: Any) -> None:
    if not _classes:
        raise LookupError("compile_fx does not use torch._inductor.remote_cache")

    @wrap(tool, module, "_compile_fx_inner", "gm", any_arguments=True)
    def _(call: Call) -> Any:
        with tool.leases():
            return call()
