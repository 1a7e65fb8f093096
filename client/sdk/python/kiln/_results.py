from __future__ import annotations

import base64
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ._errors import KernelError
from ._kernel import Kernel, Module
from ._signatures import Probe
from ._types import Diagnostic, Json, Resources, Verdict, from_json


def error_in(*parts: Json, diagnostics: Sequence[Json] = ()) -> KernelError | None:
    """That of the first which has one."""
    return next((KernelError(p["error"], diagnostics) for p in parts if "error" in p), None)


def verdicts_or_raise(result: Json) -> Sequence[Verdict]:
    """Raises the result's own error, or that of its first refused launch."""
    if error := error_in(result, *result["verdicts"], diagnostics=result.get("diagnostics", ())):
        raise error
    return [from_json(Verdict, verdict) for verdict in result["verdicts"]]


class Compiled:
    """What was made of one program for one target."""

    def __init__(
        self, result: Json, fatbin: Json | None = None, probe: Probe | None = None
    ) -> None:
        self._probe = probe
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
        #: "COMPILED", or the tier that had it: "MEMORY", "DISK", "REMOTE" or "JOINED".
        self.origin: str = result["origin"]

    @functools.cached_property
    def _module(self) -> Module:
        return Module(self._artifact, self.binary)

    def kernel(self, name: str = "") -> Kernel:
        """By symbol, name expression or demangled name. No name means the only kernel."""
        return Kernel(self._module, name, self._probe)

    def __getstate__(self) -> dict[str, object]:
        # The probe holds the client's token, which a pickle must not.
        return {**vars(self), "_probe": None}

    def __repr__(self) -> str:
        return f"<Compiled {self.target} {[kernel.display_name for kernel in self.kernels]}>"


def compiled_or_raise(response: Json, probe: Probe | None) -> Compiled:
    return Compiled(response["results"][0], response.get("fatbin"), probe)


@dataclass(frozen=True)
class Selection:
    """The first variant that compiles and fits, and why each one before it lost."""

    variant: str
    compiled: Compiled
    rejected: Sequence[tuple[str, KernelError]]


def selection_or_raise(selection: Json, probe: Probe) -> Selection:
    rejected = [(loss["variant"], KernelError(loss["error"])) for loss in selection["rejected"]]
    if "error" in selection:
        raise KernelError(selection["error"], rejected=rejected)
    return Selection(selection["variant"], Compiled(selection["result"], probe=probe), rejected)
