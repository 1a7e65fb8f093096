"""Finds hints: the user's inputs to a kernel, which explain a miss when its IR has changed.

The key includes the IR, so an input that these hints overlook still causes a miss.
"""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from _kiln_hook import paths, sources
from _kiln_hook.keys import DERIVED, OPTION, SOURCE, Field, best_effort

from . import loaded, package_of
from .switches import TRUE_WORDS, knob

# These options are hints even at their default values, since nearly every kernel sets them.
_COMMON_OPTIONS = ("num_warps", "num_stages")
# These options follow from the GPU, or have hints of their own.
_OTHER_OPTIONS = re.compile(r"arch|\w+_fp8_\w+|max_num_imprecise_acc_default|extern_libs")


def _is_jitted(package: str, value: Any) -> bool:
    return issubclass(type(value), loaded(package, "runtime.jit").JITFunction)


def text_of(package: str, constant: Any) -> str:
    """Returns a constant as text that is the same in every process."""
    if _is_jitted(package, constant):
        return str(constant.__name__)
    return re.sub(r" at 0x\w+", "", repr(constant))


def _globals_of(package: str, function: Any) -> Iterator[tuple[str, Any]]:
    """Yields the globals that a function names, and the members it names in the user's modules."""
    names, spaces = function.__code__.co_names, [function.__globals__]
    for space in spaces:
        for name in filter(space.__contains__, names):
            value = space[name]
            if not issubclass(type(value), ModuleType):
                yield name, value
            elif package_of(value.__name__) != package:
                spaces += [vars(value)] if all(each is not vars(value) for each in spaces) else []


def _texts_by_file(package: str, kernel: Any) -> dict[str, list[object]]:
    """Returns the source of the kernel and its callees, and the constants they read, by file."""
    constants = (bool, int, float, str, loaded(package, "language").constexpr)
    found: dict[str, list[object]] = {}
    reached = [kernel]
    for jitted in reached:
        code = jitted.fn.__code__
        texts = found.setdefault(code.co_filename, [])
        texts += [code.co_firstlineno, jitted.src]
        for name, value in _globals_of(package, jitted.fn):
            if type(value) in constants:
                texts += [name, text_of(package, value)]
            elif _is_jitted(package, value) and package_of(value.fn.__module__) != package:
                reached += [value] if all(each is not value for each in reached) else []
    return found


@best_effort
def _of_arguments(package: str, source: Any) -> list[Field]:
    names = source.fn.arg_names
    hints: list[Field] = []
    for place, value in source.constants.items():
        # Depending on the release, `place` is a name, a position, or a path into a tuple.
        place = place[0] if isinstance(place, tuple) else place
        hints.append(
            (OPTION, place if isinstance(place, str) else names[place], text_of(package, value))
        )
    # In 3.2 the alignments are in an object, and later in a dict.
    alignments = getattr(source.attrs, "arg_properties", source.attrs)
    types = text_of(package, [source.signature, alignments])
    return [*hints, (DERIVED, "the arguments' types or alignment", types)]


@best_effort
def of_source(package: str, source: Any, *, with_places: bool = False) -> list[Field]:
    """Returns hints for the source given to `compile`: a function with its arguments, or a file."""
    if isinstance(source, str):
        return [(SOURCE, sources.name_of(paths.keyed_source(source)), sources.content_of(source))]
    if not _is_jitted(package, getattr(source, "fn", None)):
        return []
    hints = _of_arguments(package, source)
    for path, texts in _texts_by_file(package, source.fn).items():
        keyed = paths.keyed_source(paths.relative(path))
        hints.append((SOURCE, sources.name_of(keyed), texts))
        hints += sources.place_of(keyed) if with_places else []
    return hints


@best_effort
def of_options(package: str, options: Any) -> list[Field]:
    """Returns hints for the options that the program chose, except those set by a variable."""
    defaults = {field.name: field.default for field in dataclasses.fields(options)}
    fusion = os.environ.get("TRITON_DEFAULT_FP_FUSION", "1")
    is_forbidden = knob(package, "language", "force_disable_fp_fusion")
    defaults["enable_fp_fusion"] = fusion.lower() in TRUE_WORDS and not is_forbidden
    hints: list[Field] = []
    for name, default in defaults.items():
        value = getattr(options, name)
        # Triton's JIT turns variables such as TRITON_DEBUG into options.
        is_from_variable = os.environ.get(f"TRITON_{name.upper()}", "0") != "0"
        is_chosen = not (value == default or is_from_variable or _OTHER_OPTIONS.fullmatch(name))
        if is_chosen or name in _COMMON_OPTIONS:
            hints.append((OPTION, name, text_of(package, value)))
    return hints
