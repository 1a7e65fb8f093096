"""Handles the messages that the passes print. A result is stored only if a hit can repeat them."""

from __future__ import annotations

from typing import Any

# Tracing puts this attribute on each signed `%`. The pipeline's first pass takes it off, and prints
# a warning straight to the standard error stream if the result may change in a later release.
_DIVMOD_MARKER = "divmod_migration"
_DIVMOD_PASS = "builtin.module(cute-divmod-migration)"


def warn_of_divmod(compiler: Any, module: Any, ir: str) -> None:
    """Runs the divmod pass before the pipeline, so a hit warns too. `ir` is the module's text."""
    if _DIVMOD_MARKER in ir:
        passes = compiler.passmanager.PassManager.parse(_DIVMOD_PASS)
        passes.enable_verifier(False)
        passes.run(module.operation)


def _bytes_written() -> str | None:
    """Returns Linux's count of the bytes that this thread has written, or None if it has none."""
    try:
        with open("/proc/thread-self/io") as lines:
            return next((line for line in lines if line.startswith("wchar:")), None)
    except OSError:
        return None


class Listener:
    """Detects whether the passes report or write anything, without suppressing their output.

    Capturing the standard error stream would also take the output of the program's other threads.
    """

    def __init__(self, context: Any) -> None:
        self._has_diagnostic = False
        self._written_before = _bytes_written()
        self._handler = context.attach_diagnostic_handler(self._notice)

    def has_heard(self) -> bool:
        return self._has_diagnostic or _bytes_written() != self._written_before

    def close(self) -> None:
        self._handler.detach()

    def _notice(self, diagnostic: Any) -> bool:
        self._has_diagnostic = True
        # The diagnostic goes on to the DSL's own handler.
        return False
