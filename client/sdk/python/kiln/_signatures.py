"""Finds the C++ types of a kernel's parameters, which decide how Python values are converted."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p
from dataclasses import replace

from ._launcher import launcher, raise_if
from ._requests import Program, listed
from ._types import Resources


class Kind(enum.Enum):
    """The kind of a parameter. Each value is the wording that error messages use."""

    FLOAT = "a floating-point number"
    HALF = "a __half"
    BFLOAT16 = "a __nv_bfloat16"
    BOOL = "a bool"
    SIGNED = "a signed integer"
    UNSIGNED = "an unsigned integer"
    POINTER = "a pointer"
    # PTX does not distinguish the four kinds above, so it gives this kind for all of them.
    INTEGER = "an integer or a pointer"
    STRUCT = "a struct"
    UNKNOWN = "of a type that is not known"


_KIND_OF_TYPE = {
    "float": Kind.FLOAT,
    "double": Kind.FLOAT,
    "__half": Kind.HALF,
    "__nv_bfloat16": Kind.BFLOAT16,
    "bool": Kind.BOOL,
    **dict.fromkeys(("signed char", "short", "int", "long", "long long"), Kind.SIGNED),
    **{f"unsigned {name}": Kind.UNSIGNED for name in ("char", "short", "int", "long", "long long")},
    # Whether char is signed depends on the platform.
    "char": Kind.INTEGER,
}
_KIND_IN_PTX = {"INTEGER": Kind.INTEGER, "FLOATING_POINT": Kind.FLOAT, "AGGREGATE": Kind.STRUCT}

_PROBE_HEADER = "__kiln_signature.h"
_PROBE_TEMPLATE = "template <class> __global__ void __kiln_signature() {}\n"

#: Takes a kernel's name. Returns the mangled name of a template that was instantiated with the
#: kernel's type, or "" if the compile fails.
Probe = Callable[[str], str]


def probing(program: Program, kernel: str) -> Program:
    """Returns the program with one name expression, whose mangled name has the kernel's type."""
    return replace(
        program,
        headers={**program.headers, _PROBE_HEADER: _PROBE_TEMPLATE},
        options=[*listed(program.options), f"--pre-include={_PROBE_HEADER}"],
        name_expressions=[f"__kiln_signature<decltype({kernel})>"],
    )


def _types_in(symbol: str) -> list[str]:
    text = c_char_p()
    raise_if(launcher().kiln_parameter_types(symbol.encode(), byref(text)))
    return (text.value or b"").decode(errors="replace").splitlines()


def _kind_of_type(name: str) -> Kind | None:
    if name.endswith(("*", "* restrict")) or "(*)" in name.partition("<")[0]:
        return Kind.POINTER
    return _KIND_OF_TYPE.get(name)


class Signature:
    """The kinds of a kernel's parameters, as far as they are known."""

    def __init__(self, kernel: Resources, probe: Probe | None) -> None:
        self.kernel = kernel
        self.kinds: Sequence[Kind] = [
            _KIND_IN_PTX.get(parameter.kind, Kind.UNKNOWN) for parameter in kernel.parameters
        ]
        # A mangled name already holds the types, so no probe is needed for it.
        self._probe = None if self._take_types_from(kernel.name) else probe

    def ask_compiler(self) -> None:
        """Asks the compiler for an extern "C" kernel's types. This costs one cached compile."""
        if (probe := self._probe) is not None:
            self._take_types_from(probe(self.kernel.name))
            self._probe = None

    def _take_types_from(self, symbol: str) -> bool:
        types = _types_in(symbol)
        if len(types) != len(self.kinds):
            return False
        self.kinds = [
            _kind_of_type(name) or kind for name, kind in zip(types, self.kinds, strict=True)
        ]
        return True
