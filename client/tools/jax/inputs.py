"""Finds the inputs that XLA reads during a compile and that JAX's own key leaves out."""

from __future__ import annotations

import contextlib
import copy
import os
import re
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from _kiln_hook import files, host
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import COMPILER, FILE, GPU, VARIABLE, Field, each

from . import wire

# JAX sets these options to paths in its own cache folder.
_FOLDER_OPTIONS = ("xla_gpu_per_fusion_autotune_cache_dir", "xla_gpu_kernel_cache_file")
_DATA_DIR = "xla_gpu_cuda_data_dir"
_VARIABLES = re.compile(
    r"TF_(CUDNN|CUBLAS|DETERMINISTIC|USE|ENABLE|DISABLE|AUTOTUNE|XLA)_|NVIDIA_TF32_OVERRIDE"
    r"|CUDNN_(?!PATH|HOME|VERSION)|XLA_(?!FLAGS|PYTHON_CLIENT_|CLIENT_MEM)"
)

# The digests that each option's files had when first seen. XLA reads some of these files only once
# in a process, so a compile cannot be keyed after they have changed.
_first_seen: dict[str, object] = {}


def _is_off(config: Any, options: Any) -> bool:
    """Returns whether the user wants no cache, or wants the compiler to run."""
    switches = ("compilation_cache_check_contents", "enable_pgle", "compilation_cache_expect_pgle")
    flags = re.findall(r"--(\w+)", os.environ.get("XLA_FLAGS", ""))
    return (
        not config.enable_compilation_cache.value
        or any(getattr(config, name).value for name in switches if hasattr(config, name))
        or any("_dump_" in name for name in [*flags, *dict(options.env_option_overrides)])
    )


def why_unkeyable(options: Any) -> NotServed | None:
    """Returns why neither executables nor tunings may be served with these options, or None."""
    if _is_off(sys.modules["jax._src.config"], options):
        cause = "JAX's cache is off, or a dump or a profile has been asked for"
        return NotServed(cause, "switched_off")
    if re.search(r"^\s*[^-\s]|--flagfile", os.environ.get("XLA_FLAGS", "")):
        return NotServed("XLA_FLAGS names a file of flags")
    return None


def is_distributed(backend: Any) -> bool:
    processes = {device.process_index for device in backend.devices()}
    return sys.modules["jax._src.distributed"].global_state.client is not None or len(processes) > 1


def without_cache_folder(options: Any) -> Any:
    """Returns a copy of the compile options without the paths into JAX's own cache folder."""
    options = copy.deepcopy(options)
    debug_options = options.executable_build_options.debug_options
    folder = str(sys.modules["jax._src.config"].compilation_cache_dir.value or "")
    for name in _FOLDER_OPTIONS:
        if folder and getattr(debug_options, name, "").endswith(name):
            setattr(debug_options, name, "")
    return options


def _strings(message: bytes) -> Iterator[str]:
    """Yields each field of a protobuf message, at any depth, that may be text.

    Python sees only a few of XLA's options by name. Their serialized form has them all.
    """
    # A string and a nested message look alike, so each field is tried as both.
    with contextlib.suppress(ValueError):
        for _, field in wire.fields(message):
            if isinstance(field, bytes):
                yield from _strings(field)
                if not re.search(rb"[\0-\x1f]", field):
                    yield os.fsdecode(field)


def _data_dirs(options: Any) -> list[str]:
    flags = os.environ.get("XLA_FLAGS", "")
    named = [
        dict(options.env_option_overrides).get(_DATA_DIR),
        getattr(options.executable_build_options.debug_options, _DATA_DIR),
        *re.findall(rf"""--{_DATA_DIR}=["']?([^\s"']+)""", flags),
    ]
    return [str(folder) for folder in named if folder]


def named_files(options: Any) -> dict[str, object]:
    """Returns the digests of the files and folders that options name, such as a profile.

    Raises NotServed if a file is not local, or has changed during the run.
    """
    values = set(_strings(without_cache_folder(options).SerializeAsString()))
    found: dict[str, object] = {}
    for value in sorted(values - set(_data_dirs(options))):
        if re.match(r"\w+://", value):
            raise NotServed(f"an option of XLA's names {value}, which is not a local file")
        content = files.named_in(value)
        if _first_seen.setdefault(value, content) != content:
            raise NotServed(f"{value}, which an option of XLA's names, changed during the run")
        found.update(content)
    return found


def _cuda_tools(options: Any) -> list[Field]:
    """Returns fields for ptxas, nvlink and libdevice.

    XLA's order of search differs between releases, so every copy that it may find is keyed.
    """
    roots = [*_data_dirs(options), getattr(sys.modules["jax._src.lib"], "cuda_path", None)]
    roots += [os.environ.get(name) for name in ("CUDA_HOME", "CONDA_PREFIX")]
    roots += ["/usr/local/cuda", "/opt/cuda"]
    for site in sys.path:
        roots += [f"{site}/nvidia/cuda_nvcc", f"{site}/nvidia/cu13"]
    folders = [root for root in roots if root and os.path.isdir(root)]
    keyed: list[Field] = []
    for name in ("ptxas", "nvlink"):
        copies = [shutil.which(name, path=f"{root}/bin") for root in folders]
        for group in (copies, [shutil.which(name)]):
            builds = [files.program(os.path.realpath(path)) for path in group if path]
            keyed.append((COMPILER, name, list(dict.fromkeys(builds))))
    libraries = [os.path.realpath(f"{root}/nvvm/libdevice/libdevice.10.bc") for root in folders]
    libraries.append("libdevice.10.bc")
    digests = [files.digest(path) for path in dict.fromkeys(libraries) if os.path.isfile(path)]
    return [*keyed, (FILE, "libdevice.10.bc", list(dict.fromkeys(digests)))]


def _cuda_libraries() -> list[Field]:
    """Returns the versions of cuDNN and cuBLAS, whose algorithms an executable refers to."""
    versions = getattr(sys.modules["jax._src.lib"], "cuda_versions", None)
    found: list[Field] = []
    for name in ("cuDNN", "cuBLAS"):
        with contextlib.suppress(AttributeError, RuntimeError):
            found.append((COMPILER, name, getattr(versions, f"{name.lower()}_get_version")()))
    return found


def toolchain(platform: str, options: Any) -> list[Field]:
    names = filter(_VARIABLES.match, os.environ)
    variables = each(VARIABLE, {name: os.environ[name] for name in names})
    if platform == "cpu":
        return [*variables, (GPU, "the CPU's instruction sets", host.instruction_sets())]
    return [*variables, *_cuda_tools(options), *_cuda_libraries()]
