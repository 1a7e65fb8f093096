"""Manifests, and looking after the cache."""

import os
import pty
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, numbered, origin_of, write

SOURCE = """
static_assert(STAGES < 3, "too many stages");
template <class T> __global__ void k(T* p) { *p = STAGES; }
extern "C" __constant__ const int bytes = STAGES * 60000;
"""
MANIFEST = """\
targets = ["a100", "a10"]
[[kernel]]
source = "k.cu"
defines = { STAGES = [1, 2, 3] }
template_args = { T = ["float", "int"] }
name_expressions = ["k<{T}>"]
[[kernel.launch]]
kernel = "k<{T}>"
block = [16, 16]
smem = "@bytes"
"""


@pytest.fixture
def manifest():
    write("kernels/k.cu", SOURCE)
    return write("kernels/warm.toml", MANIFEST)


def test_warm_carries_on_ends_with_a_table_and_compiles_nothing_twice(start, manifest):
    daemon = start()
    result = daemon.cli("warm", manifest, status=1)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert rows[1] == ["k", "STAGES=1", "T=float", "fits", "fits"]
    assert rows[4][:5] == ["k", "STAGES=2", "T=int", "fits", "SHARED_MEMORY_EXCEEDED"]
    assert rows[5][3:] == ["CONSTRAINT_VIOLATED"] * 2
    assert "[6/6]" in result.stderr and "\r" not in result.stderr

    write(manifest, MANIFEST.replace('source = "k.cu"', 'source = "k.cu"\noptional = true'))
    again = daemon.json("warm", manifest)
    assert (again["compiled"], again["cached"], again["refused"], len(again["results"])) == (
        0,
        12,
        6,
        6,
    )


def test_a_terminal_gets_a_progress_bar(daemon, manifest):
    ours, theirs = pty.openpty()
    command = [BUILD / "bin/kiln", "warm", manifest, "--server", daemon.address]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, timeout=120)
    assert b"[#####" in os.read(ours, 10000)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ('"a10"', '"a11"', 1, "a11"),
        ("source", "sauce", 3, "sauce"),
        ('"k.cu"', '"no.cu"', 3, "no.cu"),
        ("[1, 2, 3]", "[]", 4, "no values"),
        ("[1, 2, 3] }", "[1, 2, 3]", 4, "table"),
        ('["k<{T}>"]', '["k<{U}>"]', 6, "{U}"),
        ("[16, 16]", "[16, -1]", 9, "block"),
        ('"@bytes"', '"lots"', 10, "smem"),
        ("template_args", "exclude = { STAGE = 1 }\ntemplate_args", 5, "STAGE = 1"),
        ("template_args", "exclude = { STAGES = [1, 2, 3] }\ntemplate_args", 5, "every variant"),
        ("T = [", '"T, U" = [', 5, "list of 2"),
        ("template_args", "max_spill_bytes = -1\ntemplate_args", 5, "whole number"),
        ("targets", "version = 2\ntargets", 1, "version 1"),
    ],
)
def test_a_mistake_is_reported_with_its_line(daemon, manifest, right, wrong, line, words):
    write(manifest, MANIFEST.replace(right, wrong))
    printed = daemon.cli("warm", manifest, status=2).stderr
    assert f"warm.toml:{line}:" in printed and words in printed


@pytest.mark.parametrize(
    ("right", "wrong", "status", "line", "words"),
    [
        ("defines", 'options = "--fast"\ndefines', 1, 4, "--fast"),
        ("defines", 'options = ["-w",\n"-std=c++98"]\ndefines', 1, 5, "std"),
        ("defines", 'options = ["-w",\n"--fmad=maybe",\n"-std=c++17"]\ndefines', 1, 5, "fmad"),
        ("defines", 'options = ["-w",\n"-D", "3x=1"]\ndefines', 1, 5, "3x"),
        ("defines", 'emit = "ptx"\noptions = "-dlto"\ndefines', 1, 5, "-dlto"),
        ('["k<{T}>"]', '["k<{T}>",\n"kk<{T}>"]', 1, 7, "kk"),
        ("STAGES = [", "width = 1, STAGES = [", 1, 4, "macro width"),
        ('"a10"', '"sm_999"', 1, 1, "sm_999"),
        ("[[kernel]]", 'toolchain = "9"\n[[kernel]]', 1, 2, "UNKNOWN_TOOLCHAIN"),
        ('["k<{T}>"]', '["kk<{T}>"]', 1, 6, "kk"),
        ('kernel = "k<', 'kernel = "kk<', 1, 8, "kk"),
        ("@bytes", "@bites", 1, 10, "bites"),
        ('targets = ["a100", "a10"]', "", 2, 2, "no targets"),
    ],
)
def test_what_shows_later_names_its_line_too(daemon, manifest, right, wrong, status, line, words):
    write(manifest, MANIFEST.replace(right, wrong))
    printed = daemon.cli("warm", manifest, status=status).stderr
    assert any(f"warm.toml:{line}:" in each and words in each for each in printed.splitlines())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_reads_the_same(daemon, manifest, encoding):
    write(manifest, MANIFEST.replace("\n", "\r\n").encode(encoding))
    assert len(daemon.json("warm", manifest, status=1)["results"]) == 6


def test_list_verify_and_prune(start):
    daemon = start()
    ids = [daemon.compile(numbered(n)).artifact.id for n in range(3)]
    daemon.compile(numbered(0))
    entries = daemon.json("cache", "list")["entries"]
    assert [entry["id"] for entry in entries] == sorted(ids)
    assert daemon.json("cache", "verify")["entries"] == "3"
    daemon.cli("cache", "prune", status=2)
    assert daemon.json("cache", "prune", "--unused-for", "1d")["entries"] == "0"

    largest = max(int(entry["stored_bytes"]) for entry in entries)
    assert daemon.json("cache", "prune", "--max-size", largest)["entries"] == "2"
    assert [origin_of(daemon.compile(numbered(n))) for n in (0, 1)] == ["DISK", "COMPILED"]


def test_an_export_can_be_imported_or_mounted_and_is_never_changed(start):
    first = start()
    first.compile(numbered(1))
    first.cli("cache", "export", "kernels.kiln")
    exported = Path("kernels.kiln").read_bytes()

    importing, mounting = start(), start("--read-only-cache", "kernels.kiln")
    assert importing.json("cache", "import", "kernels.kiln")["entries"] == "1"
    importing.restart()
    for daemon in (importing, mounting):
        assert [origin_of(daemon.compile(numbered(n))) for n in (1, 2)] == ["DISK", "COMPILED"]
    assert Path("kernels.kiln").read_bytes() == exported
    assert os.listdir() == ["kernels.kiln"]

    at = exported.rindex(b"KILN\x02") + 100
    write("damaged.kiln", exported[:at] + b"xx" + exported[at + 2 :])
    assert start().json("cache", "import", "damaged.kiln", status=1) == {
        "entries": "0",
        "stored_bytes": "0",
        "damaged": "1",
    }
    assert (
        "not a whole Kiln export"
        in first.cli("cache", "import", write("junk", "junk" * 999), status=2).stderr
    )
