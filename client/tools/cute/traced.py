"""Finds what CuTe DSL knows of a compile but does not pass to its compiler. None of it is keyed."""

from __future__ import annotations

import inspect
from typing import NamedTuple


class Traced(NamedTuple):
    """The Python function that a module came from."""

    name: str = "a module"
    # The function's name with its arguments' types and constants.
    symbol: str = ""
    file: str = ""
    is_caching_off: bool = False


def find_traced() -> Traced:
    """Reads the arguments of the DSL's `compile_and_cache`, which is further up the stack.

    A wrapper around that method would be simpler. But the DSL blames a user's mistake on the
    nearest frame outside its own package, and that frame would then be Kiln's.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "compile_and_cache":
        frame = frame.f_back
    if frame is None:
        return Traced()
    arguments = frame.f_locals
    symbol, body = arguments["function_name"], arguments.get("funcBody")
    settings = arguments["self"].envar
    return Traced(
        name=getattr(body, "__qualname__", symbol).removesuffix(".__call__"),
        symbol=symbol,
        file=getattr(getattr(body, "__code__", None), "co_filename", ""),
        is_caching_off=settings.no_cache or settings.disable_file_caching,
    )
