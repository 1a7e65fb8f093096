"""Serves each run of tileiras.

cuTile runs its front end and asks its own cache, as it does without Kiln. A hit writes the files
that tileiras would have written, so cuTile then fills its own cache.
"""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path
from typing import Any

from _kiln_hook import BASE_DIR, keys, paths, sources
from _kiln_hook.entries import NotComparable, NotServed, Outputs, differing_parts
from _kiln_hook.patching import Call, wrap

from . import tool, toolkit
from .bytecode import Bytecode

_REMARKS_FLAG = "--remarks-output-file"
# The flags that name no input. Each match ends with the flag's name.
_KNOWN_FLAG = re.compile(
    r"-O(?=\d$)|--(lineinfo|device-debug)$|--(remarks|remark-format|remarks-output-file)(?==)"
)
# cuTile names the bytecode's file after the kernel, and `tempfile` adds this many characters.
_RANDOM_CHARACTERS = 8
# Each remark is a YAML document.
_END_OF_REMARK = b"\n...\n"


class _Command:
    """One run of tileiras."""

    def __init__(self, call: Call) -> None:
        self._call = call
        source, output_flag, cubin = call["args"]
        gpu_flag, gpu, *flags = call["flags"]
        if (output_flag, gpu_flag) != ("-o", "--gpu-name"):
            raise ValueError("tileiras has another command line")
        self.name = Path(source).stem[:-_RANDOM_CHARACTERS]
        # cuTile first compiles an empty module, to learn which bytecode tileiras accepts.
        self.is_probe = not flags
        self.bytecode = Bytecode(Path(source).read_bytes())
        self._files = {"cubin": Path(cubin)}
        options = {}
        for flag in flags:
            known = _KNOWN_FLAG.match(flag)
            if known is None:
                raise NotServed(f"tileiras is given {flag.partition('=')[0]}")
            if known[0] == _REMARKS_FLAG:
                self._files["remarks"] = Path(flag.partition("=")[2])
            options[known[0]] = known[0] == _REMARKS_FLAG or flag
        self.fields: list[keys.Field] = [
            (keys.DERIVED, "the kernel's bytecode", self.bytecode.keyed()),
            (keys.GPU, "the GPU", gpu),
            *keys.each(keys.OPTION, options),
            *toolkit.fields_of(call["self"]),
        ]

    def run(self) -> Outputs:
        self._call()
        made = {name: path.read_bytes() for name, path in self._files.items()}
        return {name: content for name, content in made.items() if content}

    def deliver(self, outputs: Outputs) -> None:
        for name, path in self._files.items():
            path.write_bytes(outputs.get(name, b""))


@keys.best_effort
def _hints_for(command: _Command) -> list[keys.Field]:
    # The kernel's symbol spells out the types of its arguments and the values of its constants.
    symbols = [each for each in command.bytecode.strings if each.startswith(f"{command.name}_K")]
    return [
        *sources.of_traced_files(command.bytecode.keyed_paths),
        (keys.OPTION, "the kernel's signature", symbols),
    ]


def _with_sorted_remarks(outputs: Outputs) -> dict[str, object]:
    # tileiras writes the same remarks in another order in each run.
    return {**outputs, "remarks": sorted(outputs.get("remarks", b"").split(_END_OF_REMARK))}


def _compare(bytecode: Bytecode, stored: Outputs, fresh: Outputs) -> list[str]:
    differing = differing_parts(_with_sorted_remarks, stored, fresh)
    if differing and bytecode.generated:
        raise NotComparable("it holds the temporary path at which its source was generated")
    return differing


def _serve_probe(command: _Command) -> Outputs:
    # An older tileiras refuses the first probes in each run, and that must not count as a miss.
    key = keys.key_of("cuTile's probe of tileiras", command.fields, auxiliary=True)
    outputs = tool.probe(key)
    if not outputs:
        outputs = command.run()
        tool.put(key, outputs)
    return outputs


def _serve_kernel(command: _Command) -> Outputs:
    compare = functools.partial(_compare, command.bytecode)
    hints = _hints_for(command)
    return tool.get_or_make(command.name, command.fields, command.run, hints=hints, compare=compare)


def patch_compiler(module: Any) -> None:
    @wrap(tool, module._CompilerBinary, "run", "args", "flags", optional=("timeout_sec",))
    def _(call: Call) -> None:
        try:
            if module.default_tile_context.config.cache_dir is None:
                raise NotServed("cuTile has been told not to cache", "switched_off")
            command = _Command(call)
        except NotServed as problem:
            # The kernel that follows a probe is counted, and has the same reason.
            problem.is_counted = len(call["flags"]) == 2
            raise
        command.deliver(_serve_probe(command) if command.is_probe else _serve_kernel(command))


def patch_debug_info(module: Any) -> None:
    """Under --base-dir, puts relative paths into the bytecode, so both key and cubin have them."""
    if not BASE_DIR:
        return

    @wrap(tool, module.DebugAttrTable, "file", "name", "directory")
    def _(call: Call) -> Any:
        path = paths.relative(os.path.join(call["directory"], call["name"]))
        return call(directory=os.path.dirname(path))

    @wrap(tool, module.DebugAttrTable, "loc", "filename", any_arguments=True)
    def _(call: Call) -> Any:
        return call(filename=paths.relative(call["filename"]))
