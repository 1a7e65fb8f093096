"""Follows the manual's examples as a reader would, and checks what they print.

A `console` block has commands that need no GPU, with their output. A block is written to a file if
the line before it ends with "Save this as `NAME`:". Each page starts in an empty folder.
"""

import os
import re
import shutil

import pytest
from harness import ROOT, missing_tool, write
from kiln_run import framework
from manual import BLOCK, pattern_of, shell
from ports import ReservedPort

FOLLOWED = ["README.md", "docs/getting-started/*.md", "docs/guides/*.md"]
PAGES = [
    str(page.relative_to(ROOT))
    for pattern in FOLLOWED
    for page in sorted(ROOT.glob(pattern))
    if "```console" in page.read_text()
]


def run_as_shown(command, shown):
    variables = framework("triton-current")
    variables["PYTHONPATH"] += f":{ROOT / 'client/sdk/python'}"
    _, printed = shell(command, variables)
    assert re.fullmatch(pattern_of(shown), printed), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES)
def test_each_example_prints_what_the_page_shows(page):
    port = ReservedPort()
    text, commands = (ROOT / page).read_text().replace(":7878", f":{port.number}"), 0
    if "$ grpcurl" in text and not shutil.which("grpcurl"):
        missing_tool("grpcurl is missing; ./dev test installs it if there is micromamba or conda")
    for name in ("kernels", "proto"):
        os.symlink(ROOT / name, name)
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
