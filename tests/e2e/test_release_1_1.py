"""What release 1.1 stored opens whole. It still answers, unless it may be wrong."""

import shutil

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


@pytest.mark.nvcc
def test_a_recording_warms_but_what_its_callers_made_does_not_answer(opening):
    daemon = opening()
    daemon.cli("warm", "stored/recording")
    assert len(set(listed(daemon)) & set(IDS)) == 4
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
