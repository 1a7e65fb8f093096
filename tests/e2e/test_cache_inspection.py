"""`kiln cache list`, `show` and `prune`: finding an entry by its tool, its name or a short id."""

import re

import grpc
import pytest
from entry_calls import SMALL, find, store
from harness import LARGE, numbered, origin_of, proto, wait_until, write

USES_HEADER = '#include "a.h"\n__constant__ int value = VALUE;'


@pytest.fixture
def serve(start, monkeypatch):
    """Starts a daemon of which the test is an admin and a writer."""
    tokens = write("tokens", "writes writer admin\nreads\n").absolute()
    monkeypatch.setenv("KILN_TOKEN", "writes")
    trusting = ("--token-file", tokens, "--trust-caller-entries", "--remote-timeout", "30s")
    return lambda *flags: start(*trusting, *flags, token="writes")


def rows(daemon, *flags):
    """The id, tool, target and name in each row of the listing."""
    lines = daemon.cli("cache", "list", *flags).stdout.splitlines()[1:]
    return [(*cells[:3], cells[-1]) for cells in (re.split("  +", line) for line in lines)]


def shown_id(daemon, text):
    return daemon.json("cache", "show", text)["entry"]["id"]


def test_entries_are_listed_by_tool_and_name(serve):
    daemon = serve()
    store(daemon)
    for name in ("scan.cu", "attention.cu", "a[1].cu"):
        daemon.compile(numbered(1), program={"name": name})
    nvrtc = [("nvrtc", "sm_80", name) for name in ("a[1].cu", "attention.cu", "scan.cu")]
    for flags, expected in {
        (): [*nvrtc, ("triton", "-", "k")],
        ("--tool", "NVRTC"): nvrtc,
        ("--name", "a*"): nvrtc[:2],
        ("--name", "a[1].cu"): nvrtc[:1],
        ("--tool", "triton", "--name", "a*"): [],
    }.items():
        assert [row[1:] for row in rows(daemon, *flags)] == expected


def test_an_entry_is_shown_with_its_outputs_its_inputs_and_its_log(serve):
    daemon = serve()
    large = daemon.compile(LARGE, program={"options": ["-DTILE=4"]}).artifact
    shown = daemon.json("cache", "show", large.id[:8].upper())
    assert (shown["entry"]["id"], shown["entry"]["tool"]) == (large.id, "nvrtc")
    assert {"name": "cubin", "bytes": str(len(large.binary))} in shown["outputs"]
    assert "-DTILE" in [field["name"] for field in shown["fields"]]

    daemon.compile("oops \x1b[2J", program={"name": "bad\n.cu"})
    ((failed, *_),) = rows(daemon, "--name", "bad*")
    text = daemon.cli("cache", "show", failed).stdout
    assert "(failed)" in text and "oops" in text and "\x1b" not in text


def test_short_ids_tell_apart_the_entries_of_one_key(serve):
    daemon = serve()
    write("k.cu", USES_HEADER)
    ids = []
    for version in range(2):
        write("a.h", f"#define VALUE {version}")
        ids.append(daemon.result("k.cu")["artifact"]["id"])
    keys, logged = zip(*re.findall(r" compiled .* key=(\S+) id=(\S+)", daemon.log()), strict=True)
    assert [shown_id(daemon, text) for text in logged] == ids
    assert sorted(row[0] for row in rows(daemon)) == sorted(logged)
    said = daemon.cli("cache", "prune", "--id", keys[0], status=2).stderr
    assert "ambiguous" in said and all(text in said for text in logged)

    asked = proto().GetArtifactRequest(id=logged[1])
    assert daemon.stub.GetArtifact(asked).artifact.id == ids[1]
    with pytest.raises(grpc.RpcError, match="only an admin"):
        daemon.stub.GetArtifact(asked, metadata=[("authorization", "Bearer reads")])

    assert daemon.json("cache", "prune", "--id", logged[0])["entries"] == "1"
    assert shown_id(daemon, rows(daemon)[0][0]) == ids[1]
    assert daemon.json("cache", "prune", "--id", keys[0])["entries"] == "1"


def test_an_unknown_id_or_tool_fails_and_removes_nothing(serve):
    daemon = serve()
    store(daemon)
    ((kept, *_),) = rows(daemon)
    for text, reason in {
        "0" * 64: "no entry",
        "0" * 12: "no entry",
        kept[:3]: "not an id",
        "kernel": "not an id",
        "0" * 65: "not an id",
    }.items():
        assert reason in daemon.cli("cache", "show", text, status=2).stderr
        assert reason in daemon.cli("cache", "prune", "--id", kept, "--id", text, status=2).stderr
    said = daemon.cli("cache", "prune", "--tool", "triton,tritn", status=2).stderr
    assert "did you mean 'triton'" in said
    assert find(daemon) == SMALL


def test_a_replica_shows_and_prunes_what_only_the_fleet_has(serve, tier):
    maker, fresh = serve(*tier.flags), serve(*tier.flags)
    kept, pruned = (maker.compile(numbered(number)).artifact.id for number in (1, 2))
    store(maker)
    maker.wait_for_uploads()
    assert (shown_id(fresh, kept[:9]), rows(fresh)) == (kept, [])
    fresh.cli("cache", "prune", "--id", pruned[:16], "--tool", "triton")
    fresh.cli("cache", "show", pruned, status=2)
    assert find(fresh) == "miss"
    wait_until(lambda: maker.stats().cache_entries == 1, 20)
    assert find(maker) == "miss"
    assert origin_of(fresh.compile(numbered(1))) == "REMOTE"

    again = {"k.cubin": b"made again"}
    store(maker, again)
    maker.wait_for_uploads()
    assert find(fresh) == again


def test_no_export_brings_back_a_pruned_tool(serve, folder):
    first = serve()
    store(first)
    store(first, tool="jax")
    first.cli("cache", "export", "export.kiln")
    second = serve("--read-only-cache", folder / "export.kiln")
    for daemon, removed in ((first, "1"), (second, "0")):
        assert daemon.json("cache", "prune", "--tool", "triton")["entries"] == removed
        daemon.restart()
        assert daemon.json("cache", "import", "export.kiln", status=1)["skipped"] == "1"
        assert (find(daemon), find(daemon, tool="jax")) == ("miss", SMALL)
