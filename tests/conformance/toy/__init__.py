"""Serves toyc, a compiler that exists only in the tests."""

import os

from _kiln_hook import files
from _kiln_hook.entries import Tool
from _kiln_hook.keys import COMPILER, FILE, OPTION, SOURCE, VARIABLE
from _kiln_hook.patching import wrap

tool = Tool("toy")


def patch(toyc):
    @wrap(tool, toyc, "compile", "path", "level")
    def _(call):
        path = call["path"]
        fields = [
            (SOURCE, path, files.digest(path)),
            (FILE, toyc.PRELUDE, files.digest(toyc.PRELUDE)),
            (OPTION, "level", call["level"]),
            (VARIABLE, "TOY_MODE", os.environ.get("TOY_MODE")),
            (COMPILER, "toyc", files.digest(toyc.__file__)),
        ]
        recipe = f"toyc -O{call['level']} {path}".encode()
        return tool.get_or_make(path, fields, lambda: {"code": call()}, recipe=recipe)["code"]


PATCHES = {"toyc": patch}
