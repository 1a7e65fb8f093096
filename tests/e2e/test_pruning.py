"""An entry that is pruned by id stays gone, and its request can be compiled and shared again."""

from pathlib import Path

from entry_calls import SMALL, find, store
from harness import numbered, origin_of, proto, wait_until, write

SOURCE = numbered(1)


def has(daemon, artifact_id):
    reply = daemon.stub.GetArtifact(proto().GetArtifactRequest(id=artifact_id), timeout=60)
    return not reply.HasField("error")


def test_no_replica_brings_it_back_and_a_new_compile_is_shared(start, tier):
    pruning, running, stopped = (start(*tier.flags) for _ in range(3))
    pruned = pruning.compile(SOURCE).artifact.id
    pruning.wait_for_uploads()
    assert [origin_of(each.compile(SOURCE)) for each in (running, stopped)] == ["REMOTE"] * 2
    stopped.stop()
    (name,) = tier.names()
    old_copy = tier.read(name)

    assert pruning.json("cache", "prune", "--id", pruned)["entries"] == "1"
    wait_until(lambda: running.stats().cache_entries == 0, 20)
    assert not has(running, pruned) and tier.names() == []

    # A write that was under way, or a daemon of release 1.1, may still put the old copy there.
    tier.write(name, old_copy)
    stopped.start()
    again = stopped.compile(SOURCE)
    assert (origin_of(again), again.artifact.id) == ("COMPILED", pruned)
    stopped.wait_for_uploads()
    assert [origin_of(each.compile(SOURCE)) for each in (pruning, running)] == ["REMOTE"] * 2
    running.restart()
    assert origin_of(running.compile(SOURCE)) == "DISK"
    assert pruning.warnings() == running.warnings() == stopped.warnings() == []


def test_a_prune_during_an_outage_reaches_the_fleet_after_a_restart(start, tier):
    pruning, other = (start(*tier.flags, "--remote-timeout", "500ms") for _ in range(2))
    pruned = pruning.compile(SOURCE).artifact.id
    pruning.wait_for_uploads()
    wait_until(lambda: has(other, pruned))
    tier.go_down()
    said = pruning.cli("cache", "prune", "--id", pruned, status=None)
    assert said.returncode != 0 and "could not be changed" in said.stderr
    pruning.kill()
    tier.come_back()
    pruning.start()
    assert not has(pruning, pruned)
    wait_until(lambda: not has(other, pruned) and tier.names() == [], 20)


def test_a_redis_that_has_lost_everything_is_told_again(start, redis):
    flags = ["--remote-cache", redis.url, "--trust-caller-entries"]
    flags += ["--token-file", write("tokens", "writes writer admin").absolute()]
    pruning, absent = (start(*flags, token="writes") for _ in range(2))
    store(absent)
    absent.stop()
    assert find(pruning) == SMALL
    as_admin = {"env": {"KILN_TOKEN": "writes"}}
    (entry,) = pruning.json("cache", "list", **as_admin)["entries"]
    pruning.cli("cache", "prune", "--id", entry["id"], **as_admin)

    redis.call("FLUSHALL")
    wait_until(lambda: redis.call("KEYS", "*"), 20)
    absent.start()
    assert find(absent) == "miss"


def test_neither_an_export_nor_another_daemon_of_the_same_file_brings_it_back(start):
    first = start()
    pruned = first.compile(SOURCE).artifact.id
    first.cli("cache", "export", "export.kiln")
    second = start("--cache", first.cache, "--read-only-cache", Path("export.kiln").absolute())
    assert origin_of(second.compile(SOURCE)) == "DISK"

    first.cli("cache", "prune", "--id", pruned)
    wait_until(lambda: not has(second, pruned), 20)
    second.restart()
    assert not has(second, pruned)
    assert first.json("cache", "import", "export.kiln", status=None)["skipped"] == "1"
    assert origin_of(first.compile(SOURCE)) == "COMPILED"
    assert origin_of(second.compile(SOURCE)) == "DISK"
