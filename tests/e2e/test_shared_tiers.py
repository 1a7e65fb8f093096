"""The contract of every shared tier."""

import time

from harness import (
    LARGE,
    in_parallel,
    numbered,
    origin_of,
    value_of,
    wait_until,
    write,
)


def filled(start, tier, *sources):
    daemon = start(*tier.flags)
    results = [daemon.compile(source) for source in sources]
    daemon.wait_for_uploads()
    daemon.stop()
    return results


def test_a_new_replica_hits_at_once_and_only_for_the_same_headers(start, tier):
    write("k.cu", '#include "a.h"')
    first = start(*tier.flags)
    for version in range(20):
        write("a.h", numbered(version))
        first.result("k.cu")
    first.wait_for_uploads()
    new = start(*tier.flags)
    for version in (0, 19, 7):
        write("a.h", numbered(version))
        result = new.result("k.cu")
        assert result["origin"] == "REMOTE"
        assert result["artifact"]["constants"] == {"value": str(version)}
    assert new.stats().header_bytes_received == 0
    write("a.h", numbered(20))
    assert new.result("k.cu")["origin"] == "COMPILED"
    assert first.warnings() == new.warnings() == []


def test_a_large_binary_moves_in_chunks_and_a_lost_one_is_a_miss(start, tier):
    binary = filled(start, tier, LARGE)[0].artifact.binary
    chunks = tier.names(chunks=True)
    assert len(binary) > 2 << 20 and len(chunks) == 3

    second = start(*tier.flags)
    assert origin_of(second.compile(LARGE)) == "REMOTE"
    second.cli("cache", "export", "export.kiln")
    second.restart()
    imported = start()
    imported.cli("cache", "import", "export.kiln")
    imported.restart()
    for daemon in (second, imported, start("--read-only-cache", "export.kiln")):
        result = daemon.compile(LARGE)
        assert (origin_of(result), result.artifact.binary) == ("DISK", binary)
    second.stop()

    tier.remove(chunks[1])
    origins = [origin_of(filled(start, tier, LARGE)[0]) for _ in range(2)]
    assert origins == ["COMPILED", "REMOTE"]


def test_writers_may_meet_and_damage_is_a_miss_that_is_mended(start, tier):
    daemons = [start(*tier.flags) for _ in range(2)]
    in_parallel(2, lambda side: [daemons[side].compile(numbered(n)) for n in range(6)])
    for daemon in daemons:
        daemon.stop()
    names = tier.names()
    assert len(names) == 6
    tier.write(names[0], tier.read(names[0])[:-1])
    tier.write(names[1], tier.read(names[2]))
    for compiles in (2, 0):
        results = filled(start, tier, *map(numbered, range(6)))
        assert [value_of(result) for result in results] == list(range(6))
        assert [origin_of(result) for result in results].count("COMPILED") == compiles


def test_pruning_by_id_reaches_the_tier(start, tier):
    daemon = start(*tier.flags)
    artifact = daemon.compile(numbered(1)).artifact
    daemon.wait_for_uploads()
    daemon.compile(numbered(1))
    daemon.cli("cache", "prune", "--id", artifact.id)
    daemon.stop()
    assert tier.names() == []


def test_what_was_compiled_during_an_outage_gets_there(start, tier):
    daemon = start(*tier.flags, "--remote-timeout", "400ms")
    tier.go_down()
    assert value_of(daemon.compile(numbered(1))) == 1
    daemon.compile(LARGE)
    wait_until(daemon.warnings)
    # Long enough for them to be tried again while it is down.
    time.sleep(1.5)
    assert daemon.stats().pending_uploads >= 2
    tier.come_back()
    daemon.wait_for_uploads()
    assert [origin_of(each) for each in filled(start, tier, numbered(1), LARGE)] == ["REMOTE"] * 2
    assert len(daemon.warnings()) == 1


def test_what_the_tier_has_lost_comes_back_when_it_hits(start, tier):
    daemon = start(*tier.flags)
    for source in (numbered(1), LARGE):
        daemon.compile(source)
    daemon.wait_for_uploads()
    for name in [*tier.names(), tier.names(chunks=True)[0]]:
        tier.remove(name)
    assert origin_of(daemon.compile(LARGE)) == "MEMORY"
    wait_until(tier.names)
    origins = [origin_of(each) for each in filled(start, tier, LARGE, numbered(1))]
    assert origins == ["REMOTE", "COMPILED"]


def test_what_hits_here_outlives_what_does_not(start, tier):
    flags = (*tier.flags, "--remote-max-age", "4s")
    daemon = start(*flags)
    for source in (LARGE, numbered(1)):
        daemon.compile(source)
    daemon.wait_for_uploads()
    for _ in range(28):
        assert origin_of(daemon.compile(LARGE)) == "MEMORY"
        time.sleep(0.2)
    daemon.stop()
    # A folder or a bucket is tidied when a daemon starts.
    new = start(*flags, "--remote-lease", "200ms")
    wait_until(lambda: len(tier.names()) < 2)
    assert origin_of(new.compile(LARGE)) == "REMOTE"
