from __future__ import annotations

from ._pipe import ask_once
from ._requests import gpu_names
from ._types import Device, from_json


def gpus(*names: str) -> list[Device]:
    """Returns the named GPUs, or with no names every GPU that Kiln knows. It needs no daemon.

    A name is written like a target: "h100", "sm_86", the name that the driver prints, or "native".
    """
    reply = ask_once({"gpus": {"devices": [{"name": name} for name in gpu_names(names)]}})
    return [from_json(Device, device) for device in reply["gpus"]["devices"]]
