"""Tells `--explain` and `--as` of a kernel that a framework refuses before the driver sees it.

client/run/explain/event.proto describes the fields that are sent.
"""

from __future__ import annotations

import contextlib

from . import EMULATED_GPU, host
from .relay import Connection


def out_of_resources(
    kernel: str, library: str, architecture: int, resource: str, required: int, limit: int
) -> dict[str, object]:
    """Returns the event for a kernel that Triton refuses. `architecture` is 89 for sm_89."""
    return {
        "triton.resource": resource,
        "triton.required": required,
        "triton.limit": limit,
        "kernel.name": kernel,
        "library": library,
        "device.name": host.current_gpu_name(),
        "device.compute_capability": "{}.{}".format(*divmod(architecture, 10)),
    }


def send(event: dict[str, object]) -> None:
    tool = "as" if EMULATED_GPU else "explain"
    with contextlib.closing(Connection()) as connection:
        connection.ask({"type": "call", "tool": tool, "question": "triton", **event})
