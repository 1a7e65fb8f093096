"""Replaces a framework's functions so that neither a new release nor a fault in Kiln breaks them.

A hook never spells out the parameters of the function that it stands in front of. It is given a
`Call`, which passes on whatever the framework passed.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Collection, Iterator
from typing import Any

from .entries import NotServed, Tool

Function = Callable[..., Any]


class Call:
    """One call of a wrapped function. `call["name"]` is an argument, and `call()` runs it."""

    def __init__(
        self, original: Function, bound: inspect.BoundArguments, arguments: Any, keywords: Any
    ) -> None:
        self.original = original
        self._as_passed = arguments, keywords
        self._bound = bound
        self._has_run = False
        self._result: Any = None
        self._error: Exception | None = None

    def __getitem__(self, name: str) -> Any:
        """Returns an argument or its default: a tuple for `*name`, and a dict for `**name`."""
        if name in self._bound.arguments:
            return self._bound.arguments[name]
        parameter = self._bound.signature.parameters[name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            return ()
        return {} if parameter.kind is parameter.VAR_KEYWORD else parameter.default

    def get(self, name: str) -> Any:
        """Returns an argument, or None if this release of the function has no such parameter."""
        return self[name] if name in self._bound.signature.parameters else None

    def __call__(self, /, **replaced: Any) -> Any:
        """Runs the framework's function, with the named arguments replaced."""
        arguments, keywords = self._as_passed
        if replaced:
            bound = self._bound.signature.bind(*arguments, **keywords)
            bound.arguments.update(replaced)
            arguments, keywords = bound.args, bound.kwargs
        self._has_run = True
        try:
            self._result = self.original(*arguments, **keywords)
        except Exception as error:
            self._error = error
            raise
        self._error = None
        return self._result

    @contextlib.contextmanager
    def raising_as_its_own(self) -> Iterator[None]:
        """Passes an exception on to the program, as if the framework's function had raised it."""
        try:
            yield
        except Exception as error:
            self._error = error
            raise

    def _finish(self) -> Any:
        """Ends the call as it would have ended with no hook, without running it a second time."""
        if self._error is not None:
            raise self._error
        return self._result if self._has_run else self()


def _unknown_arguments(bound: inspect.BoundArguments, known: Collection[str]) -> list[str]:
    parameters = bound.signature.parameters
    return [
        name
        for name, value in bound.arguments.items()
        if name not in known and value is not parameters[name].default
    ]


def require(function: Function, *parameters: str) -> None:
    found = inspect.signature(function).parameters
    for name in parameters:
        if name not in found:
            raise TypeError(f"{function.__qualname__} has no parameter '{name}'")


def wrap(
    tool: Tool | None,
    owner: Any,
    name: str,
    *required: str,
    optional: Collection[str] = (),
    any_arguments: bool = False,
) -> Callable[[Callable[[Call], Any]], None]:
    """A decorator that puts a hook in front of a module's function or a class's method.

    `required` are parameters that the function must have, and `optional` are the others that the
    hook has allowed for. A call with any further argument might give another result, so it goes
    straight to the framework, unless `any_arguments` says that no argument can matter to the hook.
    If the hook itself raises an exception, such as NotServed, the call ends as it would without
    Kiln, and `tool` says why.

    To override a method, make an empty subclass and wrap the method there.
    """
    declared = inspect.getattr_static(owner, name, None)
    is_descriptor = isinstance(declared, (staticmethod, classmethod))
    original = declared.__func__ if is_descriptor else getattr(owner, name)
    require(original, *required)
    signature = inspect.signature(original)
    known = {"self", "cls", *required, *optional}

    def call_for(arguments: Any, keywords: Any) -> Call | None:
        if tool is not None and tool.has_given_up:
            return None
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError:
            # The function will refuse these arguments in its own words.
            return None
        unknown = [] if any_arguments else _unknown_arguments(bound, known)
        if unknown and tool is not None:
            tool.fall_back(f"Kiln does not know the argument '{unknown[0]}' of {name}")
        return None if unknown else Call(original, bound, arguments, keywords)

    def replace(hook: Callable[[Call], Any]) -> None:
        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            call = call_for(arguments, keywords)
            if call is None:
                return original(*arguments, **keywords)
            try:
                return hook(call)
            except Exception as problem:
                if problem is call._error:
                    raise
                failure = problem
            if tool is None:
                return call._finish()
            return tool.run_unserved(failure, call._finish)

        # Callers may use what a decorator such as `lru_cache` has added to the function.
        for attribute in ("cache_clear", "cache_info"):
            if hasattr(original, attribute):
                setattr(wrapper, attribute, getattr(original, attribute))
        setattr(owner, name, type(declared)(wrapper) if is_descriptor else wrapper)
        if name in getattr(owner, "__abstractmethods__", ()):
            owner.__abstractmethods__ -= {name}

    return replace


def count(tool: Tool, module: Any, names: Collection[str]) -> None:
    """Wraps the first function in `names` that the module has, to count each call as a fall-back.

    This is for a tool that --tools leaves out.
    """
    for dotted in names:
        *classes, name = dotted.split(".")
        owner = functools.reduce(lambda outer, inner: getattr(outer, inner, None), classes, module)
        if hasattr(owner, name):
            break

    @wrap(tool, owner, name, any_arguments=True)
    def _(call: Call) -> Any:
        return tool.run_unserved(NotServed("--tools leaves it out", "switched_off"), call)
