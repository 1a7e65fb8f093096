"""Under `--as`, gives Inductor's graphs and timings keys that the real named GPU never uses.

`kiln run` gives Inductor a private cache, but a program may choose a folder or a server of its own.
"""

from __future__ import annotations

import hashlib
from typing import Any

from _kiln_hook import RELAY_SOCKET
from _kiln_hook.patching import Call, wrap

from . import tool


def keep_keys_apart(module: Any) -> None:
    # The system's description is in each graph's key, and its hash names the file of timings.
    @wrap(tool, module.CacheBase, "get_system", any_arguments=True)
    def _(call: Call) -> dict[str, Any]:
        system = call()
        # The socket's path is new in each run.
        salted = f"{system['hash']}{RELAY_SOCKET}".encode(errors="replace")
        return {**system, "hash": hashlib.sha256(salted).hexdigest()}
