"""Tells `--explain` and `--as` of Triton's OutOfResources, which the driver never sees."""

from __future__ import annotations

import atexit
import contextlib
import sys
from types import FrameType
from typing import Any

from _kiln_hook import refusals
from _kiln_hook.patching import Call, wrap

# The events that were sent, by resource and amount. They are not kept by exception, since Triton
# raises copies of the first exception.
_events: dict[tuple[str, int], dict[str, Any]] = {}


def _kernel_of_caller() -> Any:
    """Returns the compiled kernel whose method is raising the exception, or None."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "_init_handles":
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


def _note(error: Any) -> None:
    key = (error.name, error.required)
    if (kernel := _kernel_of_caller()) is not None:
        function = getattr(getattr(kernel, "src", None), "fn", None)
        _events[key] = refusals.out_of_resources(
            kernel.metadata.name,
            getattr(function, "__module__", ""),
            kernel.metadata.target.arch,
            error.name,
            error.required,
            error.limit,
        )
        refusals.send(_events[key])


def _note_uncaught(kind: type) -> None:
    error: Any = getattr(sys, "last_value", None)
    seen = set()
    while error is not None and not isinstance(error, kind) and id(error) not in seen:
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    with contextlib.suppress(Exception):
        refusals.send({**_events[error.name, error.required], "triton.uncaught": True})


def patch_errors(module: Any) -> None:
    # No error here may reach the program, however a later release of Triton has changed.
    with contextlib.suppress(Exception):

        @wrap(None, module.OutOfResources, "__init__", "self", any_arguments=True)
        def _(call: Call) -> None:
            call()
            _note(call["self"])

        atexit.register(_note_uncaught, module.OutOfResources)
