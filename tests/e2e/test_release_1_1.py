"""What release 1.1 stored opens whole. It still answers, unless it may be wrong."""

import contextlib
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
import stored_requests
from harness import DATA, proto, write

STORED = DATA / "release-1.1"
IDS = sorted(path.name for path in STORED.glob("shared/v1/???/*"))
each_place = pytest.mark.parametrize(
    ("flag", "place"),
    [
        ("--cache", "stored/cache.db"),
        ("--read-only-cache", "stored/export.kiln"),
        ("--remote-cache", "file://{}/stored/shared"),
    ],
)


@pytest.fixture
def opening(start, folder, monkeypatch):
    """Starts a daemon that trusts what callers made, beside a copy of the stored files."""
    shutil.copytree(STORED, "stored", copy_function=shutil.copy)
    write("tokens", "sample admin writer\n").chmod(0o600)
    monkeypatch.setenv("KILN_TOKEN", "sample")
    trusting = ("--token-file", "tokens", "--trust-caller-entries", "--remote-timeout", "30s")
    return lambda *flags: start(*flags, *trusting, "--nvrtc", stored_requests.NVRTC, token="sample")


def listed(daemon):
    entries = daemon.stub.ListCache(proto().ListCacheRequest()).entries
    return [entry.id for entry in entries]


@each_place
def test_sound_entries_hit_and_those_with_made_up_paths_do_not(opening, folder, flag, place):
    daemon = opening(flag, place.format(folder))
    assert [name for name, compiled in stored_requests.sound(daemon).items() if compiled] == []
    assert stored_requests.with_made_up_paths(daemon) == {"assert": True, "length": True}
    assert stored_requests.with_made_up_paths(daemon) == {"assert": False, "length": False}
    assert daemon.stats().damaged_entries == 0


def test_every_entry_lists_verifies_exports_and_imports(opening):
    daemon = opening("--cache", "stored/cache.db")
    report = daemon.json("cache", "verify")
    assert (report["entries"], report["damaged"], listed(daemon)) == ("16", "0", IDS)
    daemon.cli("cache", "export", "again.kiln")
    for export in ("again.kiln", "stored/export.kiln"):
        importer = opening()
        importer.cli("cache", "import", export)
        assert listed(importer) == IDS


def version_of(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_a_database_is_migrated_and_its_entries_get_their_tools(opening):
    export = Path("stored/export.kiln").read_bytes()
    assert version_of("stored/cache.db") == version_of("stored/export.kiln") == 1
    daemon = opening("--cache", "stored/cache.db", "--read-only-cache", "stored/export.kiln")
    tools = Counter(entry["tool"] for entry in daemon.json("cache", "list")["entries"])
    assert tools == {"nvrtc": 10, "nvjitlink": 2, "nvfatbin": 1, "": 3}
    assert daemon.json("cache", "show", IDS[0][:8])["made_by"].startswith("1.1")
    assert daemon.json("cache", "prune", "--tool", "nvjitlink")["entries"] == "2"
    daemon.stop()
    assert (version_of("stored/cache.db"), daemon.warnings()) == (2, [])
    assert Path("stored/export.kiln").read_bytes() == export


@pytest.mark.nvcc
def test_a_recording_warms_but_what_its_callers_made_does_not_answer(opening):
    daemon = opening()
    daemon.cli("warm", "stored/recording")
    # The first half of an id is its key's.
    assert len({each[:32] for each in listed(daemon)} & {each[:32] for each in IDS}) == 4
    assert stored_requests.made_by_callers(daemon) == {"nvcc": True, "triton": True}


@each_place
def test_an_entry_that_is_pruned_by_id_answers_no_more(opening, folder, flag, place):
    daemon = opening(flag, place.format(folder))
    write("inc/value.h", stored_requests.HEADER)
    arguments = write("src/k.cu", stored_requests.VALUE), "-Iinc"
    stored = daemon.result(*arguments)
    daemon.cli("cache", "prune", "--id", stored["artifact"]["id"])
    assert stored["origin"] != "COMPILED"
    assert [daemon.result(*arguments)["origin"] for _ in range(2)] == ["COMPILED", "MEMORY"]
