"""Damage, full disks and kills. Nothing here may give a wrong binary or fail a compile."""

import contextlib
import os
import random
import resource
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest
from harness import (
    BUILD,
    ENDLESS,
    Daemon,
    children_of,
    cli,
    cli_json,
    in_parallel,
    is_running,
    numbered,
    origin_of,
    request,
    run,
    slow,
    value_of,
    wait_until,
    write,
)

ENTRIES = range(12)


def check_all(daemon, numbers=ENTRIES):
    results = [daemon.compile(numbered(number)) for number in numbers]
    assert [value_of(result) for result in results] == list(numbers)
    return [origin_of(result) for result in results]


@pytest.fixture(scope="module")
def full_cache():
    with Daemon() as daemon:
        check_all(daemon)
        daemon.stop()
        return daemon.cache.read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE sealed SET bytes = substr(bytes, 1, length(bytes) / 2)",
        "UPDATE sealed SET bytes = zeroblob(500)",
        # Each of the 12 entries has a history entry beside it.
        "UPDATE sealed SET number = -(number % 24 + 1); UPDATE sealed SET number = -number",
        "DELETE FROM sealed",
        "DROP TABLE sealed",
    ],
    ids=["truncated", "overwritten", "swapped", "missing", "no table"],
)
def test_damaged_entries_are_compiled_again(start, full_cache, damage):
    cache = write("cache.db", full_cache)
    with contextlib.closing(sqlite3.connect(cache)) as database:
        database.executescript(damage)
    daemon = start("--cache", cache)
    assert set(check_all(daemon)) == {"COMPILED"}
    assert daemon.stats().damaged_entries > 0
    daemon.restart()
    assert set(check_all(daemon)) == {"DISK"}


@pytest.mark.parametrize("seed", range(10))
def test_flipped_bytes_and_truncation_of_the_file(start, full_cache, seed):
    chance, data = random.Random(seed), bytearray(full_cache)
    if seed < 7:
        for _ in range(100):
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    else:
        del data[chance.randrange(len(data)) :]
    daemon = start("--cache", write("cache.db", bytes(data)))
    check_all(daemon)
    daemon.cli("cache", "verify", status=None)
    check_all(daemon)


def changed_cache(full_cache, script):
    with contextlib.closing(sqlite3.connect(write("cache.db", full_cache))) as database:
        database.executescript(script)
    return "cache.db"


def test_an_entry_of_a_later_format_is_not_taken_for_damage(start, full_cache):
    later = "UPDATE sealed SET bytes = CAST('KILN' || char(3) || 'later' AS BLOB) WHERE number = 1"
    daemon = start("--cache", changed_cache(full_cache, later))
    report = daemon.json("cache", "verify")
    assert (report["entries"], report["skipped"], report["damaged"]) == ("11", "1", "0")
    assert daemon.stats().cache_entries == 12


def test_a_statement_that_fails_on_a_sound_file_does_not_empty_the_cache(start, full_cache):
    trigger = "CREATE TRIGGER t AFTER INSERT ON sealed BEGIN DELETE FROM absent; END"
    daemon = start("--cache", changed_cache(full_cache, trigger))
    assert check_all(daemon, [99]) == ["COMPILED"]
    assert set(check_all(daemon)) == {"DISK"} and "no such table" in daemon.warnings()[0]


def test_an_import_counts_only_what_it_stored(start, full_cache):
    daemon = start("--cache-size", "1K")
    report = daemon.json("cache", "import", write("export.kiln", full_cache), status=1)
    assert (report["entries"], report["skipped"]) == ("0", "12")


def test_a_junk_database_is_set_aside_whole(start):
    junk = os.urandom(20000)
    daemon = start("--cache", write("cache.db", junk))
    check_all(daemon, [1])
    assert [aside.read_bytes() for aside in Path().glob("cache.db.damaged-*")] == [junk]
    daemon.restart()
    assert check_all(daemon, [1]) == ["DISK"]


@contextlib.contextmanager
def mounted(*arguments):
    if run("mount", *arguments, status=None).returncode != 0:
        pytest.skip("mounting is not allowed here")
    try:
        yield
    finally:
        run("umount", "--lazy", arguments[-1])


def test_a_full_disk_costs_one_warning_and_heals(start, folder):
    os.mkdir("disk")
    with mounted("-t", "tmpfs", "-o", "size=1m", "none", folder / "disk"):
        daemon = start("--cache", "disk/cache.db")
        with contextlib.suppress(OSError):
            write("disk/filler", bytes(1 << 20))
        check_all(daemon)
        assert len(daemon.warnings()) == 1
        os.remove("disk/filler")
        check_all(daemon, [100])
        daemon.restart()
        assert check_all(daemon, [100]) == ["DISK"]
        daemon.stop()


def test_a_file_size_limit_costs_one_warning(start):
    daemon = start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (60000, 60000))
    check_all(daemon)
    assert len(daemon.warnings()) == 1


def test_a_read_only_cache_serves_its_entries_with_one_warning(start, full_cache, folder):
    write("disk/cache.db", full_cache)
    with mounted("--bind", "-o", "ro", folder / "disk", folder / "disk"):
        daemon = start("--cache", "disk/cache.db")
        assert check_all(daemon, [1, 100, 101, 100]) == ["DISK", "COMPILED", "COMPILED", "MEMORY"]
        assert len(daemon.warnings()) == 1
        daemon.stop()


def test_two_daemons_started_on_one_file_share_it(start):
    daemons = [start("--cache", "cache.db", wait=False) for _ in range(2)]
    for daemon in daemons:
        daemon.wait_until_ready()
    in_parallel(2, lambda side: check_all(daemons[side], range(side, 60, 2)))
    for side, daemon in enumerate(daemons):
        assert set(check_all(daemon, range(1 - side, 60, 2))) == {"DISK"}
        assert daemon.warnings() == []


def test_no_writable_home_costs_one_warning(folder):
    write("k.cu", numbered(1))
    homeless = {"HOME": "/proc/nobody", "XDG_CACHE_HOME": "", "TMPDIR": str(folder)}
    cli("compile", "k.cu", "-t", "sm_80", env=homeless)
    cli("daemon", "stop")
    assert next(folder.parent.glob("run/*.log")).read_text().count("Z warning ") == 1
    assert (
        cli_json("compile", "k.cu", "-t", "sm_80", env=homeless)["results"][0]["origin"] == "DISK"
    )


def test_a_user_id_with_no_name_and_no_home(folder):
    as_nobody = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups", BUILD / "bin/kiln"]
    if run(*as_nobody, "--version", status=None).returncode != 0:
        pytest.skip("cannot run the build as another user here")
    folder.parent.chmod(0o777)
    write("k.cu", numbered(1))
    env = {"HOME": "/", "XDG_CACHE_HOME": "", "TMPDIR": str(folder.parent)}
    run(*as_nobody, "compile", "k.cu", "-t", "sm_80", env=env)
    run(*as_nobody, "daemon", "stop", env=env)


def test_without_its_builtins_the_daemon_is_never_ready_and_says_why(daemon, folder):
    library = Path(daemon.json("targets")["toolchains"][0]["library"])
    os.mkdir("lib")
    shutil.copy(library, "lib")
    flags = ["--listen", f"unix:{folder}/s", "--nvrtc", "lib"]
    log = run(BUILD / "bin/kilnd", *flags, status=1).stderr
    assert "libnvrtc-builtins" in log and "ready" not in log


def test_sigterm_drains_and_a_dead_daemon_leaves_no_worker(start):
    daemon = start()

    def act(role):
        if role == 0:
            return value_of(daemon.compile(slow(1)))
        wait_until(lambda: daemon.stats().running == 1)
        for pid in (*daemon.workers(), daemon.process.pid):
            os.kill(pid, signal.SIGTERM)
        return daemon.process.wait(60)

    assert in_parallel(2, act) == [1, 0]
    daemon.start()
    endless = daemon.stub.Compile.future(request(ENDLESS))
    wait_until(lambda: daemon.stats().running == 1)
    family = [*children_of(daemon.process.pid), *daemon.workers()]
    assert len(family) >= 2
    daemon.kill()
    wait_until(lambda: not any(map(is_running, family)))
    endless.cancel()


def test_the_workers_parent_is_replaced_when_it_dies(start):
    daemon = start()
    os.kill(children_of(daemon.process.pid)[0], signal.SIGKILL)
    check_all(daemon, [1, 2])
