"""What a daemon keeps is closed to other users, unless its owner has chosen to share it."""

import os
import stat
from pathlib import Path

import pytest
from harness import cli, cli_json, kill_and_wait, numbered, write


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def open_to_others(folder):
    return [path.name for path in Path(folder).rglob("*") if mode_of(path) & 0o077]


def test_the_default_cache_is_private_also_if_an_earlier_release_made_it(folder):
    home = folder / "home"
    home.mkdir()
    env = {"HOME": str(home), "XDG_CACHE_HOME": ""}
    pid = cli_json("daemon", "start", env=env)["pid"]
    assert (home / ".cache/kiln/cache.db-wal").exists() and open_to_others(home) == []

    # The -wal and -shm files stay behind.
    kill_and_wait(pid)
    write(home / ".cache/kiln/cache.db.damaged-1", "kernels")
    for path in home.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    cli("daemon", "start", env=env)
    assert open_to_others(home) == [".cache"] and mode_of(home) == 0o755


def test_a_named_cache_its_damaged_copy_and_the_log_are_private(start, folder):
    write("project/cache.db", "not a database" * 100)
    daemon = start("--cache", "project/cache.db")
    assert len(list(folder.glob("project/*.damaged-*"))) == 1
    daemon.compile(numbered(1))
    assert open_to_others("project") == [] and mode_of("project") == 0o755

    cli("daemon", "start", env={"KILN_CACHE": "new/a/cache.db", "KILN_LOG_FILE": "new/b/log"})
    assert Path("new/b/log").exists() and open_to_others("new") == [] and mode_of("new") == 0o700


def test_what_is_shared_on_purpose_keeps_its_mode(start, folder):
    write("group/cache.db", "").chmod(0o660)
    (folder / "team").mkdir(0o755)
    daemon = start("--cache", "group/cache.db", "--remote-cache", f"file://{folder}/team")
    daemon.compile(numbered(1))
    daemon.wait_for_uploads()
    assert {mode_of(path) for path in folder.glob("group/*")} == {0o660}
    assert {mode_of(path) for path in folder.glob("team/**/*")} == {0o644, 0o755}


def test_an_export_follows_the_umask_but_does_not_open_a_private_file(start):
    daemon = start()
    daemon.cli("cache", "export", "image.kiln")
    write("secret.kiln", "").chmod(0o600)
    daemon.cli("cache", "export", "secret.kiln")
    assert (mode_of("image.kiln"), mode_of("secret.kiln")) == (0o644, 0o600)
