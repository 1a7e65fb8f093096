"""Stores and loads a compiled MLIR module, which holds the GPU's binary and the host's launcher."""

from __future__ import annotations

import functools
import io
import re
from typing import Any

from _kiln_hook.entries import NotComparable, Outputs, differing_parts

_BYTECODE = "module.mlirbc"
# A global that holds a fatbin or a cubin, as MLIR prints it.
_GPU_BINARY = re.compile(r'"(?:P\\EDU\\BA|\\7FELF)[^"]*"')


def outputs_of(module: Any) -> Outputs:
    bytecode = io.BytesIO()
    module.operation.write_bytecode(bytecode)
    return {_BYTECODE: bytecode.getvalue()}


def parse(outputs: Outputs, like: Any) -> Any:
    """Parses the stored module in the MLIR context of the module `like`."""
    return type(like).parse(outputs[_BYTECODE], like.context)


def overwrite(module: Any, compiled: Any) -> None:
    """Moves `compiled` into `module`, since the DSL expects its passes to work in place."""
    if module.operation.location != compiled.operation.location:
        module.operation.location = compiled.operation.location
    for operation in reversed(list(module.body.operations)):
        operation.erase()
    for operation in list(compiled.body.operations):
        module.body.append(operation)
    ours, theirs = module.operation.attributes, compiled.operation.attributes
    for name in [ours[index].name for index in range(len(ours))]:
        del ours[name]
    for index in range(len(theirs)):
        ours[theirs[index].name] = theirs[index].attr


def _parts(like: Any, has_locations: bool, outputs: Outputs) -> dict[str, object]:
    text = parse(outputs, like).operation.get_asm(enable_debug_info=has_locations)
    return {"GPU code": _GPU_BINARY.findall(text), "host code": _GPU_BINARY.sub("", text)}


def compare(
    stored: Outputs, fresh: Outputs, *, like: Any, is_generated: bool, has_line_information: bool
) -> list[str]:
    """Returns the names of the parts that differ, for --verify.

    Generated source may have had another path in the first compile, which is not a difference.
    """
    differing = differing_parts(functools.partial(_parts, like, not is_generated), stored, fresh)
    if differing == ["GPU code"] and is_generated and has_line_information:
        raise NotComparable("the line information holds the path of generated source")
    return differing
