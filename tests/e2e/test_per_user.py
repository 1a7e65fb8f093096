"""Each client gets a per-user daemon with its own settings and limits."""

import os
import re
import resource
import subprocess
from pathlib import Path

from harness import (
    BUILD,
    cli,
    cli_json,
    in_parallel,
    is_running,
    numbered,
    per_user_daemons,
    run,
    wait_until,
    write,
)

KILND = BUILD / "bin/kilnd"
# These are for shared daemons, so a client does not pass them on to its own.
NOT_PER_USER = re.compile(
    r"KILN_(LISTEN|SOCKET_MODE|METRICS|DETACH|(TOKEN|TLS|ALLOW)_.*|.*_SUBJECT)"
)


def socket_for(env=None, **settings):
    """Where a client looks for its daemon. None is started."""
    printed = cli("health", env=env, status=3, **settings).stderr
    return re.search(r"no daemon answers at unix:(\S+):", printed)[1]


def origin(file, env=None):
    return cli_json("compile", file, "-t", "sm_80", env=env)["results"][0]["origin"]


def test_a_private_kernel_stays_out_of_the_team_tier_that_shares_its_cache_file(start, folder):
    team = {"KILN_REMOTE_CACHE": f"file://{folder}/team"}
    for number, name in enumerate(["open.cu", "private.cu", "vault.cu"]):
        write(name, numbered(number))
    origin("open.cu", team)
    origin("private.cu")
    origin("vault.cu", {"KILN_CACHE": "vault/cache.db"})
    listed = cli_json("cache", "list", env=team)["entries"]
    assert sorted(Path(entry["name"]).name for entry in listed) == ["open.cu", "private.cu"]
    cli("cache", "verify", env=team)
    assert origin("open.cu", team) == "MEMORY"

    pids = [cli_json("stats", env=env)["pid"] for env in (team, None)]
    assert cli("daemon", "status").stderr.count("other settings") == 2
    cli("daemon", "stop")
    assert list(folder.parent.glob("run/*.sock")) == []
    wait_until(lambda: not any(map(is_running, pids)))
    colleague = start("--remote-cache", team["KILN_REMOTE_CACHE"])
    origins = [colleague.result(name)["origin"] for name in ("open.cu", "private.cu", "vault.cu")]
    assert origins == ["REMOTE", "COMPILED", "COMPILED"]


def test_every_variable_of_the_daemon_chooses_another_daemon():
    listed = re.findall(r"\[(KILN_\w+)\]", run(KILND, "--help").stdout)
    names = [name for name in listed if not NOT_PER_USER.fullmatch(name)]
    assert "KILN_REMOTE_CACHE" in names
    sockets = in_parallel(len(names), lambda n: socket_for({names[n]: "1"}))
    usual = socket_for()
    assert [name for name, socket in zip(names, sockets, strict=True) if socket == usual] == []


def test_what_decides_the_cache_or_the_tier_chooses_the_daemon_and_nothing_else_does(folder):
    (folder / "sub").mkdir()
    bucket = {"KILN_REMOTE_CACHE": "s3://bucket"}
    relative = [{"KILN_CACHE": "cache.db"}, {"KILN_READ_ONLY_CACHE": "/a,b"}]
    relative.append(bucket | {"AWS_CONFIG_FILE": "config"})
    different = [{}, {"XDG_CACHE_HOME": "/other"}, {"TZ": "UTC+7"}, *relative, bucket]
    different += [{"XDG_CACHE_HOME": "", "HOME": home} for home in ("/one", "/two")]
    different += [bucket | {name: "/other"} for name in ("AWS_PROFILE", "HOME")]
    sockets = [socket_for(env) for env in different]
    sockets += [socket_for(env, cwd="sub") for env in relative]
    assert len(set(sockets)) == len(sockets)

    ignored = ["AWS_PROFILE", "HOME", "TMPDIR", "KILN_RELAY", "KILN_LISTEN", "KILN_MY_OWN"]
    assert socket_for(dict.fromkeys(ignored, "/other") | {"KILN_WORKERS": ""}) == sockets[0]
    assert socket_for({"KILN_CACHE": "../cache.db"}, cwd="sub") == socket_for(relative[0])


def test_the_first_clients_limits_do_not_stick():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))

    changes = [limit_files, lambda: os.umask(0o017)]
    if os.nice(0) < 19:
        changes.append(lambda: os.nice(1))
    if len(cpus := os.sched_getaffinity(0)) > 1:
        changes.append(lambda: os.sched_setaffinity(0, [min(cpus)]))
    assert socket_for() not in [socket_for(preexec_fn=change) for change in changes]

    limited = cli_json("stats", preexec_fn=limit_files)["pid"]
    usual = cli_json("stats")["pid"]
    limits = [resource.prlimit(pid, resource.RLIMIT_FSIZE) for pid in (limited, usual)]
    assert limits == [(1 << 30, 1 << 30), resource.getrlimit(resource.RLIMIT_FSIZE)]


def test_a_daemon_started_by_hand_serves_the_clients_that_have_its_variables():
    run("nice", KILND, "--detach", "--workers", "7")
    assert cli_json("stats")["workers"] == 7
    assert "another daemon" in run(KILND, "--detach", "--workers", "8", status=1).stderr
    cli("health", env={"KILN_CACHE": "other.db"}, status=3)
    cli("daemon", "stop")
    cli("health", status=3)


def test_stop_also_stops_a_daemon_that_a_short_run_left_starting(folder):
    # The program ends as soon as the daemon's process exists.
    runtime = folder.parent / "run"
    command = [BUILD / "bin/kiln", "run", "--", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        wait_until(lambda: per_user_daemons(runtime))
    cli("daemon", "stop")
    wait_until(lambda: not per_user_daemons(runtime), 20)


def test_the_files_of_daemons_that_ended_long_ago_are_removed():
    old, recent = (Path(socket_for({"KILN_WORKERS": count})) for count in "12")
    for socket in (old, recent):
        write(f"{socket}.lock", "")
        write(socket.with_suffix(".log"), "")
    os.utime(old.with_suffix(".log"), (0, 0))
    cli("daemon", "start")
    assert [len(list(each.parent.glob(f"{each.stem}*"))) for each in (old, recent)] == [0, 2]
