"""Serves toyc, a compiler that exists only in the tests."""

import os
from typing import Any

from _kiln_hook import files, keys
from _kiln_hook.entries import Tool
from _kiln_hook.patching import Call, wrap

tool = Tool("toy")


def patch(toyc: Any) -> None:
    @wrap(tool, toyc, "compile", "path", "level")
    def _(call: Call) -> bytes:
        path = call["path"]
        fields = [
            (keys.SOURCE, path, files.digest(path)),
            (keys.FILE, toyc.PRELUDE, files.digest(toyc.PRELUDE)),
            (keys.OPTION, "level", call["level"]),
            (keys.VARIABLE, "TOY_MODE", os.environ.get("TOY_MODE")),
            (keys.COMPILER, "toyc", files.digest(toyc.__file__)),
        ]
        recipe = f"toyc -O{call['level']} {path}".encode()
        return tool.get_or_make(path, fields, lambda: {"code": call()}, recipe=recipe)["code"]


COMPILER = ("toyc", "compile")
PATCHES = {"toyc": patch}
