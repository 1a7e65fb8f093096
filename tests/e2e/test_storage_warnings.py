"""A client whose results are not being kept says so once, with the cause and the cure."""

import random
from pathlib import Path

import kiln
import pytest
from harness import RELEASE, numbered, wait_until, write
from kiln_run import ARCH, counts, driver, kiln_run

# It takes more than 64 KiB, even when it is compressed.
LARGE_TABLE = f"char table[] = {{{','.join(map(str, random.Random(0).randbytes(100_000)))}}};"


@pytest.fixture
def shared(start, monkeypatch):
    monkeypatch.setenv("KILN_TOKEN", "secret")
    return lambda *flags: start("--token-file", write("tokens", "secret writer"), *flags)


def said_of_two_compiles(daemon, source="int value;"):
    write("k.c", f"unsigned {source}")
    script = "cc -c k.c -DFIRST && cc -c k.c -DSECOND"
    _, said, tally = kiln_run(["sh", "-c", script], "--server", daemon.address, "--tools", "cxx")
    assert counts(tally, "cxx") == (2, 0, 0)
    return said


def unwritable_cache():
    # Not even root can make a folder inside a file.
    return write("file", "").absolute() / "cache.db"


def test_a_shared_tier_that_takes_no_callers_entries(shared, redis):
    (line,) = said_of_two_compiles(shared("--remote-cache", redis.url))
    assert "other replicas will miss" in line and "--trust-caller-entries" in line
    assert said_of_two_compiles(shared("--remote-cache", redis.url, "--trust-caller-entries")) == []


def test_a_shared_tier_that_denies_writes(shared, redis):
    assert redis.call("ACL", "SETUSER", "default", "-@write") == ["OK"]
    daemon = shared("--remote-cache", redis.url, "--trust-caller-entries")
    said_of_two_compiles(daemon, "int first;")
    wait_until(daemon.warnings)
    (line,) = said_of_two_compiles(daemon)
    assert "may only read its shared tier" in line


def test_a_shared_folder_needs_trust_only_if_others_can_write_to_it(shared, folder):
    Path("tier").mkdir(mode=0o700)
    flags = ["--remote-cache", f"file://{folder}/tier"]
    assert said_of_two_compiles(shared(*flags)) == []
    folder.parent.chmod(0o755)
    Path("tier").chmod(0o777)
    (line,) = said_of_two_compiles(shared(*flags))
    assert "--trust-caller-entries" in line


@pytest.mark.parametrize("flag", ["--max-entry-size", "--cache-size"])
def test_an_entry_that_is_too_large(shared, flag):
    (line,) = said_of_two_compiles(shared(flag, "64K"), LARGE_TABLE)
    assert f"raise the daemon's {flag}" in line


def test_a_cache_that_cannot_store(shared, redis, caplog):
    daemon = shared("--cache", unwritable_cache())
    (line,) = said_of_two_compiles(daemon)
    assert "read-only" in line and "--cache" in line
    # The same goes for what the daemon compiles.
    cases = [{"source": numbered(number), "options": [ARCH]} for number in range(2)]
    assert kiln_run(driver(RELEASE.library, cases), "--server", daemon.address)[1] == [line]
    compiled = daemon.cli("compile", write("k.cu", numbered(2)), "-t", "sm_80,sm_86")
    assert compiled.stderr.splitlines() == [line.replace("kiln:", "warning:")]
    manifest = write(
        "warm.toml", 'version = 1\ntargets = ["a10", "l4", "h100"]\n[[kernel]]\nsource = "k.cu"'
    )
    assert daemon.cli("warm", manifest).stderr.count(line.removeprefix("kiln:")) == 1
    client = kiln.Client(daemon.address)
    for number in (3, 4):
        client.compile(numbered(number), "sm_80")
    assert caplog.messages == [line]

    tier = ["--remote-cache", redis.url, "--trust-caller-entries"]
    assert said_of_two_compiles(shared("--cache", unwritable_cache(), *tier)) == []
