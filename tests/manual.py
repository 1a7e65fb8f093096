"""Reads the manual's examples, and runs them as a reader would."""

import os
import re
import subprocess
import sys

from harness import GUEST_ENV, ROOT

# A fenced block: the line of text before it, its language and its body.
BLOCK = re.compile(r"(.*)\n\n```(\w+)\n((?s:.*?))^```$", re.MULTILINE)


def block_with(page, text):
    """The body of the page's first fenced block that has this text."""
    return next(body for *_, body in BLOCK.findall((ROOT / page).read_text()) if text in body)


def pattern_of(shown):
    """`…` stands for any text in its line, or alone for any lines. Times may differ."""
    pattern = ""
    for line in shown.splitlines():
        timeless = re.sub(r"\d+\.\d+ s\b", "… s", line)
        parts = map(re.escape, timeless.split("…"))
        pattern += r"(?:.*\n)*" if line.strip() == "…" else ".*".join(parts) + r"\n"
    return pattern


def shell(script, variables=None):
    """Returns the script's exit status, and its output and errors together."""
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script],
        env=os.environ | GUEST_ENV | (variables or {}) | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    return done.returncode, done.stdout
