"""Replaces a framework's functions, once they are seen to have the shape that Kiln knows."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def require(function: Function, *parameters: str) -> None:
    found = inspect.signature(function).parameters
    for name in parameters:
        if name not in found:
            raise TypeError(f"{function.__qualname__} has no parameter '{name}'")


def wrap(owner: Any, name: str, *parameters: str) -> Callable[[Function], None]:
    """A decorator for a function that is given the original, and then its arguments."""
    original = getattr(owner, name)
    require(original, *parameters)

    def replace(around: Function) -> None:
        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            return around(original, *arguments, **keywords)

        setattr(owner, name, wrapper)

    return replace


def arguments_of(function: Function, arguments: Any, keywords: Any) -> dict[str, Any]:
    """By name. Empty for a call that the function will refuse in its own words."""
    try:
        return dict(inspect.signature(function).bind(*arguments, **keywords).arguments)
    except TypeError:
        return {}
