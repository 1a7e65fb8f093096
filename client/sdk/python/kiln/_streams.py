"""Chooses the stream of a launch, and orders the launch with the work on other streams."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._arrays import ANY_DEVICE, LEGACY_STREAM, Array, CupyArray, TorchArray
from ._launcher import launcher, raise_if


class Stream(NamedTuple):
    handle: int
    #: The stream's GPU, which the handle of a default stream does not identify.
    device: int


def _stream(stream: Any, device: int) -> Stream:
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        handle = int((protocol() if callable(protocol) else protocol)[1])
    else:
        handle = int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    if device == ANY_DEVICE:
        device = getattr(stream, "device_index", getattr(stream, "device_id", ANY_DEVICE))
    return Stream(0 if handle == LEGACY_STREAM else handle, device)


def _torch_stream(device: int) -> Stream:
    current = sys.modules["torch"].cuda.current_stream(None if device == ANY_DEVICE else device)
    return _stream(current, device)


def _cupy_stream(device: int) -> Stream:
    return _stream(sys.modules["cupy"].cuda.get_current_stream(device), device)


def _current_stream(device: int) -> Stream:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return _torch_stream(device)
    return _cupy_stream(device) if sys.modules.get("cupy") else Stream(0, device)


def streams_for(arrays: Sequence[Array], given: Any) -> tuple[Stream, list[Stream]]:
    """Returns the stream to launch on, and the other streams on which the arrays are in use."""
    # The inner dictionaries serve as sets that keep their order.
    devices: dict[type, dict[int, None]] = {TorchArray: {}, CupyArray: {}, Array: {}}
    named = []
    for array in arrays:
        if array.device != ANY_DEVICE:
            devices.get(type(array), devices[Array])[array.device] = None
        if array.own_stream is not None:
            named.append(_stream(array.own_stream, array.device))
    torch_devices, cupy_devices, other_devices = devices.values()
    device = next(iter(torch_devices or cupy_devices or other_devices), ANY_DEVICE)
    if given is not None:
        # The frameworks' current streams are left out, or no two launches could overlap.
        streams = [_stream(given, device)]
    elif torch_devices or cupy_devices:
        streams = [*map(_torch_stream, torch_devices), *map(_cupy_stream, cupy_devices)]
    else:
        # A stream that was made current may be capturing a graph.
        current = _current_stream(device)
        streams = [current] if current.handle or not named else []
    chosen, *others = dict.fromkeys(streams + named)
    return chosen, others


def order(first: Stream, second: Stream) -> None:
    """Makes `second` wait for the work that is now on `first`. The host does not wait."""
    raise_if(launcher().kiln_order_streams(*first, *second))
