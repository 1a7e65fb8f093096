from __future__ import annotations

from ._pipe import ask_once
from ._types import Device, from_json


def gpus(*names: str) -> list[Device]:
    """The GPUs of these names, or with none every product in Kiln's table. It needs no daemon.

    A name is as for a target: "h100", "sm_86", what the driver prints, or "native".
    """
    reply = ask_once({"gpus": {"devices": [{"name": name} for name in names]}})
    return [from_json(Device, device) for device in reply["gpus"]["devices"]]
