"""Reports to `--explain` and `--as` a kernel that Inductor's own launcher finds too large."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any

from _kiln_hook import refusals
from _kiln_hook.patching import Call, wrap


def _note(name: str, device: int, error: Exception) -> None:
    if found := re.search(r"Required: *(\d+) Hardware limit: *(\d+)", str(error)):
        major, minor = sys.modules["torch"].cuda.get_device_capability(device)
        required, limit = map(int, found.groups())
        refusals.send(
            refusals.out_of_resources(
                name, "torch.compile", major * 10 + minor, "shared memory", required, limit
            )
        )


def patch_static_launcher(module: Any) -> None:
    # No exception may reach the program from here, whatever a later PyTorch looks like.
    with contextlib.suppress(Exception):

        @wrap(None, module.StaticallyLaunchedCudaKernel, "load_kernel", any_arguments=True)
        def _(call: Call) -> Any:
            try:
                return call()
            except Exception as error:
                with contextlib.suppress(Exception):
                    _note(call["self"].name, call["device"], error)
                raise
