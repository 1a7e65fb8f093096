"""Follows the manual's examples as a reader would, and checks what they print.

A `console` block has commands that need no GPU, with their output. A block is written to a file if
the line before it ends with "Save this as `NAME`:". Each page starts in an empty folder.
"""

import os
import re
import subprocess
import sys

import pytest
from harness import GUEST_ENV, ROOT, write
from kiln_run import framework

FOLLOWED = ["README.md", "docs/getting-started/*.md", "docs/guides/*.md"]
PAGES = [
    str(page.relative_to(ROOT))
    for pattern in FOLLOWED
    for page in sorted(ROOT.glob(pattern))
    if "```console" in page.read_text()
]
# A fenced block, with the line of text before it.
BLOCK = re.compile(r"^(.*)\n\n```(\w+)\n((?s:.*?))^```$", re.MULTILINE)


def pattern_of(shown):
    """`…` stands for any text in its line, or alone for any lines. Times may differ."""
    pattern = ""
    for line in shown.splitlines():
        timeless = re.sub(r"\d+\.\d+ s\b", "… s", line)
        parts = map(re.escape, timeless.split("…"))
        pattern += r"(?:.*\n)*" if line == "…" else ".*".join(parts) + r"\n"
    return pattern


def run_as_shown(command, shown):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    variables = os.environ | GUEST_ENV | framework("triton-newest") | {"PATH": path}
    variables["PYTHONPATH"] += f":{ROOT / 'client/sdk/python'}"
    printed = subprocess.run(
        ["bash", "-c", command],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    ).stdout
    assert re.fullmatch(pattern_of(shown), printed), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES)
def test_each_example_prints_what_the_page_shows(page):
    text, commands = (ROOT / page).read_text(), 0
    os.symlink(ROOT / "kernels", "kernels")
    for before, language, body in BLOCK.findall(text):
        if saved := re.search(r"Save \w+ as `(.+)`:$", before):
            write(saved[1], body)
        for example in re.split(r"(?m)^\$ ", body)[1:] if language == "console" else ():
            run_as_shown(*example.split("\n", 1))
            commands += 1
    assert commands == text.count("\n$ ") > 0


def anchors_of(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text())
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []
