"""The results of `compile`, `link` and `select`."""

from __future__ import annotations

import base64
import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from ._errors import KernelError
from ._kernel import Kernel, Module
from ._signatures import Probe
from ._types import Diagnostic, Json, Resources, Verdict, from_json


def error_in(*parts: Json, diagnostics: Sequence[Json] = ()) -> KernelError | None:
    """Returns the error of the first part that has an error, or None."""
    return next((KernelError(p["error"], diagnostics) for p in parts if "error" in p), None)


def verdicts_or_raise(result: Json) -> Sequence[Verdict]:
    """Returns the verdicts. Raises the result's error, or the error of the first refused launch."""
    if error := error_in(result, *result["verdicts"], diagnostics=result.get("diagnostics", ())):
        raise error
    return [from_json(Verdict, verdict) for verdict in result["verdicts"]]


@functools.cache
def _warn_once(warning: str) -> None:
    logging.getLogger("kiln").warning("kiln: %s", warning)


class Compiled:
    """The binary and the diagnostics of one program, compiled for one target."""

    def __init__(
        self, result: Json, fatbin: Json | None = None, probe: Probe | None = None
    ) -> None:
        self._probe = probe
        if warning := result.get("storage_warning"):
            _warn_once(warning)
        self.verdicts = verdicts_or_raise(result)
        self._artifact: Json = dict(result["artifact"])
        self.binary = base64.b64decode(self._artifact.pop("binary"))
        if fatbin:
            verdicts_or_raise(fatbin)
            self.binary = base64.b64decode(fatbin["artifact"]["binary"])
        self.id: str = self._artifact["id"]
        self.target: str = self._artifact["target"]
        self.lowered_names: dict[str, str] = self._artifact["lowered_names"]
        self.kernels: list[Resources] = [from_json(Resources, k) for k in self._artifact["kernels"]]
        self.diagnostics: list[Diagnostic] = [
            from_json(Diagnostic, d) for d in result["diagnostics"]
        ]
        #: Where the result came from: "COMPILED"; the cache tier "MEMORY", "DISK" or "REMOTE"; or
        #: "JOINED" if the call shared another caller's compile.
        self.origin: str = result["origin"]

    @functools.cached_property
    def _module(self) -> Module:
        return Module(self._artifact, self.binary)

    def kernel(self, name: str = "") -> Kernel:
        """Returns a Kernel to launch, found by symbol, name expression or demangled name.

        The name may be empty if the binary has only one kernel. Raises a KernelError unless the
        name identifies exactly one kernel.
        """
        return Kernel(self._module, name, self._probe)

    def __getstate__(self) -> dict[str, object]:
        # The probe holds the client's token, which must not be written into a pickle.
        return {**vars(self), "_probe": None}

    def __repr__(self) -> str:
        return f"<Compiled {self.target} {[kernel.display_name for kernel in self.kernels]}>"


def compiled_or_raise(response: Json, probe: Probe | None) -> Compiled:
    return Compiled(response["results"][0], response.get("fatbin"), probe)


@dataclass(frozen=True)
class Selection:
    """The first variant that compiles and fits, and why each earlier variant was rejected."""

    variant: str
    compiled: Compiled
    rejected: Sequence[tuple[str, KernelError]]


def selection_or_raise(selection: Json, probe: Probe) -> Selection:
    rejected = [(loss["variant"], KernelError(loss["error"])) for loss in selection["rejected"]]
    if "error" in selection:
        raise KernelError(selection["error"], rejected=rejected)
    return Selection(selection["variant"], Compiled(selection["result"], probe=probe), rejected)
