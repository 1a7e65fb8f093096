"""Under `--as`, gives Triton's kernels and timings other keys than on the real named GPU.

`kiln run` gives Triton a private cache, but a program may choose a folder or a server of its own.
"""

from __future__ import annotations

from typing import Any

from _kiln_hook import RELAY_SOCKET
from _kiln_hook.patching import Call, wrap

from . import tool


def keep_keys_apart(module: Any) -> None:
    # Triton's kernels, its autotuner's timings and Inductor's tunings are all keyed by this hash.
    @wrap(tool, module.CUDABackend, "hash", any_arguments=True)
    def _(call: Call) -> str:
        # The socket's path is new in each run.
        return f"{call()}-{RELAY_SOCKET}"
