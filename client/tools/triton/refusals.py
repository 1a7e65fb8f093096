"""Tells `kiln run --explain` of Triton's OutOfResources, which the driver never sees.

client/run/explain/event.proto describes what is written.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import json
import os
import sys
import time
from types import FrameType
from typing import Any

from . import EXPLAIN_FOLDER, host
from .patching import Call, wrap

_FILES_PER_PROCESS = 32
_numbers = itertools.count()
# By resource and amount, since Triton raises copies of the first exception.
_events: dict[tuple[str, int], dict[str, Any]] = {}


def _write(event: dict[str, Any]) -> None:
    name = f"{os.getpid()}.triton-{next(_numbers) % _FILES_PER_PROCESS}.json"
    with open(os.path.join(EXPLAIN_FOLDER, name), "w") as file:
        json.dump({**event, "pid": os.getpid(), "seconds": time.monotonic()}, file)


def _metadata_of_caller() -> Any:
    """That of the compiled kernel whose method raises the exception."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "_init_handles":
            return frame.f_locals["self"].metadata
        frame = frame.f_back
    return None


def _note(error: Any) -> None:
    key = (error.name, error.required)
    if (metadata := _metadata_of_caller()) is not None:
        capability = "{}.{}".format(*divmod(metadata.target.arch, 10))
        _events[key] = {
            "triton": {"resource": error.name, "required": error.required, "limit": error.limit},
            "kernel": {"name": metadata.name},
            "device": {"name": host.current_gpu_name(), "compute_capability": capability},
        }
    _write(_events[key])


def _note_uncaught(kind: type) -> None:
    error: Any = getattr(sys, "last_value", None)
    seen = set()
    while error is not None and not isinstance(error, kind) and id(error) not in seen:
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    with contextlib.suppress(Exception):
        event = _events[error.name, error.required]
        _write({**event, "triton": {**event["triton"], "uncaught": True}})


def patch_errors(module: Any) -> None:
    # Nothing here may reach the program, whatever a later Triton looks like.
    with contextlib.suppress(Exception):

        @wrap(None, module.OutOfResources, "__init__", "self", any_arguments=True)
        def _(call: Call) -> None:
            call()
            _note(call["self"])

        atexit.register(_note_uncaught, module.OutOfResources)
