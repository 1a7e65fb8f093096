"""Caches XLA's tunings by fusion, so that an edited program tunes only its new fusions.

XLA keeps each tuning as a file, named by the GPU and the fusion. For each compile it is given an
empty folder. drop_in.cc calls `_fetch` when XLA looks for a file there, and after a compile that
has worked, the files that XLA wrote are stored.
"""

from __future__ import annotations

import contextlib
import copy
import ctypes
import functools
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from _kiln_hook.entries import NotComparable, Outputs
from _kiln_hook.keys import COMPILER, DERIVED, GPU, VARIABLE, Field, Key, key_of
from _kiln_hook.patching import Call

from . import inputs, tool, wire

_FOLDER_OPTION = "xla_gpu_per_fusion_autotune_cache_dir"
_MODE_OPTION = "xla_gpu_experimental_autotune_cache_mode"
# drop_in.cc recognises the temporary folders by this prefix.
_FOLDER_PREFIX = "kiln-xla-tunings-"
_TUNING_FILE = "tuning"
# With any of these options, the program has chosen where its tunings come from.
_OWN_TUNINGS = re.compile(r"autotuner?_cache|autotune_results|autotuner_override")
# The protobuf field numbers of executable_build_options and, within it, debug_options.
_PATH_TO_DEBUG_OPTIONS = (3, 3)
_EFFORT_OPTIONS = ("exec_time_optimization_effort", "optimization_level")
# From this release of jaxlib, each rank tunes a share of all fusions, whatever it has cached. In a
# release that shared out only the uncached fusions, ranks with different hits could wait for ever.
_FIRST_SAFE_FOR_RANKS = (0, 11)


def _compare(stored: Outputs, fresh: Outputs) -> list[str]:
    raise NotComparable("XLA chooses a GPU's kernels by timing them")


def _circumstances(backend: Any, options: Any) -> list[Field]:
    """Returns fields for a tuning's inputs other than the fusion. XLA itself keys few of them."""
    keyed = inputs.without_cache_folder(options)
    # JAX sets this by the size of the whole program.
    keyed.executable_build_options.debug_options.xla_detailed_logging = False
    debug_options: Any = keyed.SerializeAsString()
    for number in _PATH_TO_DEBUG_OPTIONS:
        debug_options = dict(wire.fields(debug_options))[number]
    efforts = [getattr(options.executable_build_options, name, None) for name in _EFFORT_OPTIONS]
    overrides = sorted(options.env_option_overrides)
    gpus = {(each.device_kind, getattr(each, "core_count", 0)) for each in backend.local_devices()}
    return [
        (COMPILER, "jaxlib", [sys.modules["jax._src.lib"].version_str, backend.platform_version]),
        *inputs.toolchain(backend.platform, options),
        (GPU, "the GPU", sorted(gpus)),
        (VARIABLE, "XLA_FLAGS", os.environ.get("XLA_FLAGS", "")),
        (DERIVED, "XLA's options", [debug_options.hex(), repr(efforts), repr(overrides)]),
    ]


class _Folder:
    """The temporary folder in which XLA reads and writes the tunings of one compile."""

    def __init__(self, path: Path, backend: Any, options: Any) -> None:
        self._path = path
        self._fields = _circumstances(backend, options)
        debug_options = options.executable_build_options.debug_options
        # If the user has given JAX a cache folder, JAX has XLA keep its tunings there.
        self._local = getattr(debug_options, _FOLDER_OPTION)
        self._may_fill_local = "READ" not in str(getattr(debug_options, _MODE_OPTION, ""))
        # The files that XLA has asked for, each with the content that it got, or None for a miss.
        self._given: dict[Path, bytes | None] = {}

    def _key(self, name: Path) -> Key:
        fields = [*self._fields, (DERIVED, "the fusion", str(name))]
        return key_of("tuning of a fusion", fields, auxiliary=True)

    def fetch(self, path: Path) -> None:
        name = path.relative_to(self._path)
        # XLA also looks for its folders, and for temporary files.
        if name in self._given or path.suffix not in (".pb", ".textproto") or "tmp" in name.parts:
            return
        if self._local and Path(self._local, name).is_file():
            tuning: bytes | None = Path(self._local, name).read_bytes()
        else:
            tuning = tool.probe(self._key(name)).get(_TUNING_FILE)
        self._given[name] = tuning
        if tuning is not None:
            _place(path, tuning)

    def store(self) -> None:
        for name, given in self._given.items():
            if not (self._path / name).is_file():
                continue
            tuning = (self._path / name).read_bytes()
            # Releases that write text also keep a tuning in which every candidate has failed.
            has_failed = name.suffix == ".textproto" and re.search(rb"(?m)^failure\b", tuning)
            if tuning and given is None and not has_failed:
                tool.put(self._key(name), {_TUNING_FILE: tuning}, compare=_compare)
            if self._local and self._may_fill_local:
                with contextlib.suppress(OSError):
                    _place(Path(self._local, name), tuning)


def _place(path: Path, content: bytes) -> None:
    """Writes a file atomically, since another thread or process may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}")
    partial.write_bytes(content)
    partial.replace(path)


# The compiles that are under way, by their folders.
_folders: dict[Path, _Folder] = {}


def _fetch(spelt: bytes) -> None:
    path = Path(os.fsdecode(spelt))
    for folder in filter(None, map(_folders.get, path.parents)):
        # XLA tunes whatever it does not find.
        with contextlib.suppress(Exception):
            folder.fetch(path)


_fetch_from_c = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_fetch)


@functools.cache
def _has_drop_in() -> bool:
    register = getattr(ctypes.CDLL(None), "KilnFetchXlaTuningsWith", None)
    if register is not None:
        register(_fetch_from_c)
    return register is not None


def _can_share(backend: Any, options: Any) -> bool:
    named = f"{os.environ.get('XLA_FLAGS', '')} {dict(options.env_option_overrides).keys()}"
    return (
        backend.platform in ("gpu", "cuda")
        # A client that compiles for absent GPUs tunes nothing.
        and "CompileOnly" not in type(backend).__name__
        and hasattr(options.executable_build_options.debug_options, _FOLDER_OPTION)
        and not _OWN_TUNINGS.search(named)
        and not inputs.why_unkeyable(options)
        and (
            not inputs.is_distributed(backend)
            or sys.modules["jax._src.lib"].version >= _FIRST_SAFE_FOR_RANKS
        )
        and _has_drop_in()
    )


def compile_with_shared_tunings(call: Call) -> Any:
    """Runs JAX's call of XLA, with tunings served from the cache where that is possible."""
    backend, options = call["backend"], call["options"]
    if not _can_share(backend, options):
        return call()
    with tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX) as name:
        path, ours = Path(name), copy.deepcopy(options)
        debug_options = ours.executable_build_options.debug_options
        setattr(debug_options, _FOLDER_OPTION, name)
        if hasattr(debug_options, _MODE_OPTION):
            setattr(debug_options, _MODE_OPTION, type(getattr(debug_options, _MODE_OPTION)).UPDATE)
        folder = _folders[path] = _Folder(path, backend, options)
        try:
            executable = call(options=ours)
        finally:
            del _folders[path]
        folder.store()
        return executable
