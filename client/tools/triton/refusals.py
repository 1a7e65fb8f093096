"""Tells `kiln run --explain` of Triton's OutOfResources, which the driver never sees.

client/run/explain/event.proto describes the fields that are sent.
"""

from __future__ import annotations

import atexit
import contextlib
import sys
from types import FrameType
from typing import Any

from _kiln_hook import host
from _kiln_hook.patching import Call, wrap
from _kiln_hook.relay import Connection

# By resource and amount, since Triton raises copies of the first exception.
_events: dict[tuple[str, int], dict[str, Any]] = {}


def _send(event: dict[str, Any]) -> None:
    with contextlib.closing(Connection()) as connection:
        connection.ask({"type": "call", "tool": "explain", **event})


def _metadata_of_caller() -> Any:
    """The metadata of the compiled kernel whose method raises the exception."""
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
            "triton.resource": error.name,
            "triton.required": error.required,
            "triton.limit": error.limit,
            "kernel.name": metadata.name,
            "device.name": host.current_gpu_name(),
            "device.compute_capability": capability,
        }
    _send(_events[key])


def _note_uncaught(kind: type) -> None:
    error: Any = getattr(sys, "last_value", None)
    seen = set()
    while error is not None and not isinstance(error, kind) and id(error) not in seen:
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    with contextlib.suppress(Exception):
        _send({**_events[error.name, error.required], "triton.uncaught": True})


def patch_errors(module: Any) -> None:
    # Nothing here may reach the program, whatever a later Triton looks like.
    with contextlib.suppress(Exception):

        @wrap(None, module.OutOfResources, "__init__", "self", any_arguments=True)
        def _(call: Call) -> None:
            call()
            _note(call["self"])

        atexit.register(_note_uncaught, module.OutOfResources)
