"""`kiln stats`: counts that outlive the daemon, and the settings in force."""

import contextlib
import os
import re
import sqlite3

from entry_calls import find, store
from harness import BUILD, numbered, run, wait_until, write


def counts(daemon):
    stats = daemon.stats()
    return stats.compiles, stats.hits


def test_counts_are_totals_and_outlive_a_stop_and_a_crash(start):
    daemon = start("--token-file", write("tokens", "writes writer"), token="writes")
    store(daemon)
    daemon.compile(numbered(1))
    since = daemon.stats().counted_since
    daemon.restart()
    find(daemon)
    assert counts(daemon) == (2, 1)

    def is_saved():
        with contextlib.closing(sqlite3.connect(daemon.cache)) as database:
            return database.execute("SELECT 1 FROM counters WHERE name LIKE '%hits'").fetchall()

    wait_until(is_saved)
    daemon.kill()
    daemon.start()
    assert (counts(daemon), daemon.stats().counted_since) == ((2, 1), since)
    printed = daemon.cli("stats", env={"KILN_TOKEN": "writes"}).stdout
    assert re.search(r"^nvrtc +1 +0 +0 +0.0 s\ntriton +1 +0 +1 +2.0 s$", printed, re.MULTILINE)


def test_daemons_of_one_file_add_up_and_are_zeroed_together(start):
    first, second = (start("--cache", "cache.db") for _ in range(2))
    for daemon in (first, second):
        daemon.compile(numbered(1))
    wait_until(lambda: counts(first) == counts(second) == (1, 1))
    assert second.json("stats", "--zero")["compiles"] == "1"
    first.compile(numbered(1))
    first.restart()
    wait_until(lambda: counts(first) == counts(second) == (0, 1))


def test_only_an_admin_sees_the_settings_and_they_hold_no_secret(start, redis):
    daemon = start(
        "--token-file",
        write("tokens", "admin-secret admin\nuser-secret"),
        "--memory-size=65536K",
        "--remote-endpoint",
        "https://me:secret@localhost/?token=secret",
        env={
            **os.environ,
            "KILN_MEMORY_SIZE": "1M",
            "KILN_REMOTE_CACHE": f"redis://me:secret@/?secret@127.0.0.1:{redis.port}",
        },
    )
    as_admin, as_user = ({"env": {"KILN_TOKEN": f"{role}-secret"}} for role in ("admin", "user"))
    settings = {
        each["name"]: (each["value"], each["source"])
        for each in daemon.json("stats", **as_admin)["settings"]
    }
    flags = re.findall(r"^ +(--[a-z-]+)", run(BUILD / "bin/kilnd", "--help").stdout, re.MULTILINE)
    assert set(settings) == set(flags) - {"--version"}
    assert settings["--memory-size"] == ("64M", "flag")
    assert settings["--compile-timeout"] == ("10m", "default")
    assert settings["--remote-cache"] == (
        f"redis://***@127.0.0.1:{redis.port}",
        "KILN_REMOTE_CACHE",
    )
    printed = daemon.cli("stats", **as_admin).stdout
    assert re.search("--memory-size +flag +64M", printed) and "secret" not in printed
    assert "--memory-size" not in daemon.cli("stats", **as_user).stdout
