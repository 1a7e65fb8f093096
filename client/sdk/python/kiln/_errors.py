"""The exceptions that this package raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from ._types import Diagnostic, Fix, Json, from_json


def _printable(text: str) -> str:
    """Escapes control characters, so that a source's text cannot control the user's terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


class KilnError(Exception):
    """The base class of ServiceError and KernelError."""


class ServiceError(KilnError):
    """The service failed. `status` names a gRPC status, such as "UNAVAILABLE"."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return f"{self.status}: {self.message}"


class KernelError(KilnError):
    """A kernel or a launch was refused.

    The attributes are the fields of the Error message in proto/kiln/v1.
    """

    def __init__(
        self,
        error: Json,
        diagnostics: Sequence[Json] = (),
        rejected: Sequence[tuple[str, KernelError]] = (),
    ) -> None:
        super().__init__(error, diagnostics, rejected)
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.required = int(error["required"]) if "required" in error else None
        self.limit = int(error["limit"]) if "limit" in error else None
        self.parts: dict[str, int] = {p["name"]: int(p["value"]) for p in error.get("parts", ())}
        self.fixes: list[Fix] = [from_json(Fix, fix) for fix in error.get("fixes", ())]
        self.fits_on: list[str] = error.get("fits_on", [])
        self.fits_if_compiled_for: list[str] = error.get("fits_if_compiled_for", [])
        self.names: list[str] = error.get("names", [])
        self.file: str = error.get("file", "")
        self.line: int = error.get("line", 0)
        self.compute_capability: str = error.get("compute_capability", "")
        self.diagnostics: list[Diagnostic] = [from_json(Diagnostic, d) for d in diagnostics]
        #: Set by `select`: the name and the error of each variant that was rejected.
        self.rejected = list(rejected)

    def __str__(self) -> str:
        place = f"{self.file}{f':{self.line}' if self.line else ''}: " if self.file else ""
        lines = [f"{self.code}: {place}{self.message}"]
        lines += [f"fix: {fix.message}" for fix in self.fixes]
        lines += [f"not {name}: {error.message}" for name, error in self.rejected]
        return "\n  ".join(_printable(line) for line in lines)


def checked(reply: Json) -> Json:
    """Returns a reply from the pipe, or raises the KilnError that the reply holds."""
    if "error" in reply:
        raise KernelError(reply["error"])
    if reply["status"]:
        raise ServiceError(reply["status"], reply["status_message"])
    return reply


def refuse(message: str) -> NoReturn:
    raise KernelError({"code": "INVALID_ARGUMENTS", "message": message})
