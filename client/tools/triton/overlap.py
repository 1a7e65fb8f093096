"""Runs in parallel some steps that Triton would run one after the other.

Each thread here ends before the call that started it, so the program never sees it.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, SimpleNamespace
from typing import Any

from _kiln_hook.patching import Call, wrap

from . import loaded, package_of, pipeline, tool
from .switches import is_on


@contextlib.contextmanager
def _meanwhile(work: Callable[[], object]) -> Iterator[None]:
    def work_quietly() -> None:
        # Triton repeats the work when it needs the result, and meets any error then.
        with contextlib.suppress(Exception):
            work()

    thread = threading.Thread(target=work_quietly, daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def patch_driver(module: Any) -> None:
    """Makes Triton hash its own files while the C compiler builds the driver's utilities."""
    package = package_of(module.__name__)

    @wrap(tool, module.CudaUtils, "__init__", any_arguments=True)
    def _(call: Call) -> Any:
        with _meanwhile(lambda: is_on(package) and pipeline.triton_key(package)):
            return call()


def _will_be_launched(package: str) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") != f"{package}.runtime.jit":
        frame = frame.f_back
    return frame is not None and frame.f_locals.get("warmup") is False


def building_launcher(package: str, source: Any) -> contextlib.AbstractContextManager[None]:
    """Returns a context that builds the kernel's launcher in a thread, where that is possible.

    Up to Triton 3.6, the C compiler builds a launcher for each signature, into Triton's cache
    folder.
    """
    driver = loaded(package, "backends.nvidia.driver")
    # The launcher for a tensor descriptor depends on the compile's result.
    if (
        not hasattr(driver, "make_launcher")
        or not _will_be_launched(package)
        or "tensordesc" in str(source.signature)
        or sys.modules[package].runtime.driver.active.launcher_cls is not driver.CudaLauncher
    ):
        return contextlib.nullcontext()
    return _meanwhile(lambda: driver.CudaLauncher(source, SimpleNamespace()))
