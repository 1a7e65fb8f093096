"""Caches Dynamo's table of the function that each line of a Python file belongs to.

Dynamo tokenizes every file that it traces into, only to name functions in stack traces. For
torch.nn.functional that is a fifth of a warm start, because the tokens also set off a full garbage
collection. The table depends only on the file and on the code that builds the table.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from _kiln_hook import files, paths, sources
from _kiln_hook.entries import NotServed, Outputs
from _kiln_hook.keys import COMPILER, SOURCE
from _kiln_hook.patching import Call, wrap

from . import graphs, tool

# A smaller file is tokenized about as fast as its table is fetched.
_MIN_FILE_BYTES = 32 << 10
_TABLE_FILE = "names.json"


def patch(module: Any) -> None:
    @wrap(tool, module, "_add_file", "filename")
    def _(call: Call) -> Any:
        path = call["filename"]
        is_large = os.access(path, os.R_OK) and os.path.getsize(path) >= _MIN_FILE_BYTES
        if not (is_large and "torch._inductor.config" in sys.modules and graphs.is_on()):
            return call()
        content = files.digest(path)
        name = sources.name_of(paths.keyed_source(path))

        def make() -> Outputs:
            call()
            if files.digest(path) != content:
                raise NotServed(f"{name} changed while Dynamo read it", "not_stored")
            return {_TABLE_FILE: json.dumps(list(module.cache[path].items())).encode()}

        fields = [
            (SOURCE, name, content),
            (COMPILER, "PyTorch", files.digest(module.__file__)),
            (COMPILER, "Python", sys.version_info[:3]),
        ]
        outputs = tool.get_or_make(f"function names in {name}", fields, make, auxiliary=True)
        module.cache[path] = dict(json.loads(outputs[_TABLE_FILE]))
        return None
