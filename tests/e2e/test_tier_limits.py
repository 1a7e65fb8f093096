"""Tidying a shared tier removes only Kiln's files, and only past limits that are the fleet's."""

import hashlib
import os
import stat
import time
from pathlib import Path

import pytest
from harness import LARGE, numbered, wait_until, write
from tiers import is_history

DAY = 86400
GIB = 1 << 30
# It makes a daemon's background work start sooner.
SOON = ("--remote-lease", "200ms")


def digest_of(data):
    return hashlib.sha256(data).hexdigest()


def entry_file(tier, number, days_old=0, size=100):
    """A sparse file that starts as an entry does."""
    name = digest_of(b"%d" % number)
    path = write(f"{tier}/v1/{name[:3]}/{name}", b"KILN\x01")
    os.truncate(path, size)
    os.utime(path, (time.time() - days_old * DAY,) * 2)
    return path


@pytest.mark.parametrize("tier", ["folder", "s3"], indirect=True)
def test_only_kilns_own_files_are_removed(start, tier):
    maker = start(*tier.flags)
    maker.compile(LARGE)
    maker.stop()
    (entry,), chunk = tier.names(), tier.names(chunks=True)[0]
    is_folder = isinstance(entry, Path)
    top = tier.root / "v1" if is_folder else f"{tier.prefix}/v1"
    name = digest_of(b"weights")
    shard = f"{name[:3]}/" if is_folder else ""
    foreign = {
        # Kiln's content, where Kiln does not put it.
        f"blobs/{Path(entry).name}": tier.read(entry),
        f"chunks/old/{Path(chunk).name}": tier.read(chunk),
        f"{shard or 'entries/'}{Path(entry).name}": tier.read(entry),
        # Other content, where Kiln would.
        f"chunks/{shard}{name}": b"weights",
        f"{shard or f'entries/{name[:32]}/'}{name}": b"KILN is not what this file is",
    }
    for path, data in foreign.items():
        (write if is_folder else tier.write)(f"{top}/{path}", data)

    tidier = start(*tier.flags, *SOON, "--remote-size", "1")
    wait_until(lambda: entry not in tier.names() and chunk not in tier.names(chunks=True))
    # A write past a tenth of the size starts a second round, which shows that the first has ended.
    artifact_id = tidier.compile(numbered(1)).artifact.id
    tidier.wait_for_uploads()
    wait_until(lambda: not any(artifact_id in str(each) for each in tier.names()))
    paths = {path: top / path if is_folder else f"{top}/{path}" for path in foreign}
    assert {path: tier.read(whole) for path, whole in paths.items()} == foreign


def test_a_tier_with_no_limit_loses_nothing_and_is_bounded_from_then_on(start, folder):
    flags = ("--remote-cache", f"file://{folder}/tier", *SOON)
    held = [entry_file("tier", number, days_old=40, size=GIB) for number in range(12)]
    first = start(*flags)
    wait_until(lambda: first.log().count("had no limit") == 2 or not all(map(Path.exists, held)))
    first.stop()
    assert all(map(Path.exists, held))

    # The limits are now 20G and 60 days.
    too_much = entry_file("tier", 12, days_old=50, size=10 * GIB)
    too_old = entry_file("tier", 13, days_old=70)
    start(*flags)
    wait_until(lambda: not too_much.exists() and not too_old.exists())
    assert all(map(Path.exists, held))


def test_the_fleets_larger_limits_hold_while_it_runs_and_for_a_daemon_with_none(start, folder):
    flags = ("--remote-cache", f"file://{folder}/tier", *SOON)
    fleet = start(*flags, "--remote-size", "100G", "--remote-max-age", "365d")
    held = [entry_file("tier", number, days_old=100, size=10 * GIB) for number in range(5)]

    def tidy(*limits):
        oldest = entry_file("tier", 99, days_old=400)
        daemon = start(*flags, *limits)
        wait_until(lambda: not oldest.exists())
        daemon.stop()
        return sum(map(Path.exists, held))

    assert tidy("--remote-size", "25G", "--remote-max-age", "1d") == 5
    fleet.stop()
    assert tidy() == 5
    assert tidy("--remote-size", "25G") == 2


def test_redis_keeps_entries_for_the_fleets_age_and_no_expiry_is_brought_forward(start, redis):
    start("--remote-cache", redis.url, "--remote-max-age", "90d").stop()
    by_default = start("--remote-cache", redis.url)
    by_default.compile(LARGE)
    by_default.stop()
    keys = redis.call("KEYS", "kiln:1:entries:*") + redis.call("KEYS", "kiln:1:chunk:*")
    keys = [key for key in keys if not is_history(key)]
    # The loss of one chunk has the entry read, compiled and written again.
    redis.call("DEL", keys[-1])
    brief = start("--remote-cache", redis.url, "--remote-max-age", "1h")
    brief.compile(LARGE)
    brief.stop()
    assert [int(redis.call("TTL", key)[0]) > 89 * DAY for key in keys] == [True, True, True, False]


@pytest.mark.parametrize(
    ("parent", "tier", "widest"),
    [(0o755, 0o750, 0o750), (0o755, None, 0o700), (0o775, None, 0o770)],
)
def test_nothing_in_a_folder_is_more_open_than_the_folder(start, folder, parent, tier, widest):
    folder.chmod(parent)
    if tier:
        Path("tier").mkdir(tier)
    daemon = start("--remote-cache", f"file://{folder}/tier", "--remote-size", "1G", umask=0)
    daemon.compile(numbered(1))
    daemon.stop()
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in folder.rglob("*")}
    assert modes == {(True, widest), (False, widest & 0o666)}
