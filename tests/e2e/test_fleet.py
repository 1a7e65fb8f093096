"""Replicas that share Redis: leases, and what else only Redis has."""

import os
import signal
import threading
from pathlib import Path

import pytest
from certificates import issue
from harness import (
    ENDLESS,
    LARGE,
    children_of,
    in_parallel,
    numbered,
    origin_of,
    request,
    run,
    slow,
    suspend,
    value_of,
    wait_until,
    write,
)
from tiers import is_history


def test_3_daemons_and_48_callers_cause_one_compile(start, redis):
    daemons = [start("--remote-cache", redis.url, "--remote-lease", "400ms") for _ in range(3)]
    together = threading.Barrier(48)

    def ask(caller):
        together.wait()
        return daemons[caller % 3].compile(slow(1)).artifact.binary

    assert len(set(in_parallel(48, ask))) == 1
    assert sum(daemon.stats().compiles for daemon in daemons) == 1
    for daemon in daemons:
        daemon.wait_for_uploads()
    assert redis.call("KEYS", "*lease*") == []


def test_a_compile_that_waits_in_a_busy_replicas_queue_holds_up_no_other(start, redis):
    busy, idle = (start("--remote-cache", redis.url, "--workers", 1) for _ in range(2))
    endless = busy.stub.Compile.future(request(ENDLESS, priority="BULK"))
    wait_until(lambda: busy.stats().running == 1)
    queued = busy.stub.Compile.future(request(numbered(1), priority="BULK"))
    wait_until(lambda: busy.stats().queued == 1)
    assert origin_of(idle.stub.Compile(request(numbered(1)), timeout=20).results[0]) == "COMPILED"
    endless.cancel()
    assert origin_of(queued.result(60).results[0]) == "REMOTE"


def test_a_replica_that_waits_for_anothers_compile_holds_no_slot(start, redis):
    holder, other = (start("--remote-cache", redis.url, "--workers", 1) for _ in range(2))
    calls = [holder.stub.Compile.future(request(ENDLESS))]
    wait_until(lambda: redis.call("KEYS", "*lease*"))
    calls.append(other.stub.Compile.future(request(ENDLESS)))
    wait_until(lambda: other.stats().calls == 2)
    assert value_of(other.stub.Compile(request(numbered(1)), timeout=20).results[0]) == 1
    assert [call.cancel() for call in calls] == [True, True]


def test_a_slow_write_delays_no_answer_and_is_finished_before_the_daemon_stops(start, redis):
    flags = ("--remote-cache", redis.url, "--remote-timeout", "60s", "--remote-lease", "60s")
    daemon = start(*flags)
    call = daemon.stub.Compile.future(request(slow(1)))
    wait_until(lambda: daemon.workers() and redis.call("KEYS", "*lease*"))
    wait_until(lambda: "cmdstat_hkeys:calls=2" in " ".join(redis.call("INFO", "commandstats")))
    redis.call("CLIENT", "PAUSE", 60000, "WRITE")
    assert value_of(call.result(30).results[0]) == 1 and daemon.stats().pending_uploads == 1
    daemon.process.terminate()
    wait_until(lambda: "stopping" in daemon.log())
    redis.call("CLIENT", "UNPAUSE")
    assert daemon.process.wait(60) == 0 and redis.call("KEYS", "*lease*") == []
    assert origin_of(start(*flags).compile(slow(1))) == "REMOTE"


def test_killing_the_lease_holder_strands_no_caller(start, redis):
    holder, *others = (
        start("--remote-cache", redis.url, "--remote-lease", "1s", "--workers", 1) for _ in range(3)
    )
    doomed = holder.stub.Compile.future(request(slow(1)))
    wait_until(lambda: redis.call("KEYS", "*lease*"))
    holder.kill()
    assert doomed.exception(60) is not None
    waiting = [others[n % 2].stub.Compile.future(request(slow(1))) for n in range(8)]
    assert [value_of(call.result(60).results[0]) for call in waiting] == [1] * 8
    assert sum(daemon.stats().compiles for daemon in others) == 1


@pytest.mark.parametrize("fault", ["killed", "paused"])
def test_a_lost_redis_costs_one_delay_and_is_used_again_when_it_returns(start, redis, fault):
    daemon = start("--remote-cache", redis.url, "--remote-timeout", "300ms")
    daemon.compile(numbered(0))
    daemon.wait_for_uploads()
    redis.kill() if fault == "killed" else suspend(redis.process.pid)
    assert [value_of(daemon.compile(numbered(n))) for n in range(1, 9)] == list(range(1, 9))
    assert (daemon.stats().remote_errors, len(daemon.warnings())) == (1, 1)

    redis.start() if fault == "killed" else redis.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "is back" in daemon.log())
    daemon.compile(numbered(9))
    assert origin_of(start("--remote-cache", redis.url).compile(numbered(9))) == "REMOTE"


@pytest.mark.parametrize(
    "script",
    [
        "for i, k in ipairs(keys) do redis.call('HSET', k, ids[i], values[i]:sub(1, -3)) end",
        "for i, k in ipairs(keys) do redis.call('HSET', k, ids[i], values[i % #keys + 1]) end",
        "for i, k in ipairs(keys) do redis.call('SET', k, 'junk') end",
    ],
    ids=["cut", "swapped", "wrong type"],
)
def test_a_corrupt_redis_gives_no_wrong_binary_and_is_mended(start, redis, script):
    def origins():
        daemon = start("--remote-cache", redis.url)
        results = [daemon.compile(numbered(n)) for n in range(3)]
        assert [value_of(result) for result in results] == [0, 1, 2]
        daemon.wait_for_uploads()
        return {origin_of(result) for result in results}

    origins()
    for key in filter(is_history, redis.call("KEYS", "kiln:1:entries:*")):
        redis.call("DEL", key)
    read = """local keys, ids, values = redis.call('KEYS', 'kiln:1:entries:*'), {}, {}
      for i, k in ipairs(keys) do ids[i], values[i] = unpack(redis.call('HGETALL', k)) end """
    assert redis.call("EVAL", read + script + " return #keys", 0) == ["3"]
    assert [origins(), origins()] == [{"COMPILED"}, {"REMOTE"}]


def test_a_lease_that_would_never_expire_and_a_full_redis_fail_nothing(start, redis):
    daemon = start("--remote-cache", redis.url, "--remote-max-age", "1h")
    key = daemon.stub.Explain(request(numbered(1))).explanations[0].request_key
    redis.call("SET", f"kiln:1:lease:{key}", "nobody")
    assert value_of(daemon.compile(numbered(1))) == 1
    daemon.wait_for_uploads()
    assert 0 < int(redis.call("TTL", f"kiln:1:entries:{key[:32]}")[0]) <= 3600
    redis.call("CONFIG", "SET", "maxmemory", 1)
    assert value_of(daemon.compile(numbered(2))) == 2
    assert origin_of(start("--remote-cache", redis.url).compile(numbered(1))) == "REMOTE"


def test_the_password_is_used_and_never_logged(start, start_redis):
    redis = start_redis("--requirepass", "p@ss-word")
    first = start("--remote-cache", redis.url.replace("//", "//:p%40ss-word@") + "/2")
    second = start(
        "--remote-cache", redis.url + "/2", "--remote-password-file", write("pw", "p@ss-word\n")
    )
    wrong = start("--remote-cache", redis.url.replace("//", "//:not-the-word@"))
    daemons = (first, second, wrong)
    assert [origin_of(daemon.compile(numbered(1))) for daemon in daemons] == [
        "COMPILED",
        "REMOTE",
        "COMPILED",
    ]
    assert not any("-word" in daemon.log() for daemon in daemons)


def test_no_worker_holds_the_link_to_redis(start, redis):
    daemon = start("--remote-cache", redis.url)
    daemon.compile(numbered(1))
    lines = Path("/proc/net/tcp").read_text().splitlines()
    network = {f"socket:[{line.split()[9]}]" for line in lines}
    for pid in (*daemon.workers(), *children_of(daemon.process.pid)):
        assert not network & {str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a user who has a limit")
def test_running_out_of_threads_does_not_end_the_daemon(start, redis, folder):
    for path in (folder, folder.parent):
        path.chmod(0o777)
    flags = ("--listen", f"unix:{folder}/s", "--cache", folder / "c.db")
    daemon = start(*flags, "--remote-cache", redis.url, user=54322)

    def limit_threads(count):
        command = ("prlimit", "--pid", daemon.process.pid, f"--nproc={count}:")
        run(*command, user=54322)

    limit_threads(1)
    wait_until(lambda: daemon.warnings() or daemon.process.poll() is not None, 10)
    limit_threads(1000)
    assert value_of(daemon.compile(numbered(1))) == 1


def start_tls_redis(start_redis, *flags):
    """Returns the daemon's flags for it, up to the name of the CA."""
    for name, *signer in (("ca",), ("other",), ("server", "ca")):
        issue(name, *signer)
    files = ["--tls-cert-file", "server.pem", "--tls-key-file", "server.key"]
    files += ["--tls-ca-cert-file", "ca.pem"]
    redis = start_redis("--port", "0", "--tls-port", "PORT", *files, *flags)
    return "--remote-cache", f"rediss://localhost:{redis.port}", "--remote-ca"


def test_redis_over_tls(start, start_redis):
    flags = start_tls_redis(start_redis, "--tls-auth-clients", "no")
    for ca, origin in (("ca", "COMPILED"), ("ca", "REMOTE"), ("other", "COMPILED")):
        assert origin_of(start(*flags, f"{ca}.pem").compile(numbered(1))) == origin


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_redis_gets_the_client_certificate_that_it_asks_for(start, start_redis, protocol):
    flags = (*start_tls_redis(start_redis, "--tls-protocols", protocol), "ca.pem")
    assert "give --remote-cert-file" in start(*flags).warnings()[0]
    issue("stranger", "other")
    flags += ("--remote-cert-file",)
    stranger = start(*flags, "stranger.pem", "--remote-key-file", "stranger.key")
    assert "may not accept the certificate" in stranger.warnings()[0]

    issue("client", "ca")
    write("both.pem", Path("client.pem").read_text() + Path("client.key").read_text())
    replicas = (
        start(*flags, "client.pem", "--remote-key-file", "client.key"),
        start(*flags, "both.pem"),
    )
    assert [origin_of(each.compile(numbered(1))) for each in replicas] == ["COMPILED", "REMOTE"]


# The commands that docs/reference/shared-tiers.md lists.
READING = "+ping +select +hexists +hgetall +hkeys +hmget +mget +pttl +scan"
WRITING = "+del +hdel +hset +pexpire +set"


def as_user(redis, rules):
    assert redis.call("ACL", "SETUSER", "kiln", "on", ">word", "~kiln:*", *rules.split()) == ["OK"]
    return "--remote-cache", redis.url.replace("//", "//kiln:word@")


def test_a_user_that_may_run_no_script_can_do_everything(start, redis):
    flags = (*as_user(redis, f"{READING} {WRITING}"), "--remote-max-age", "1h")
    first, second, third = (start(*flags) for _ in range(3))
    entry = first.compile(LARGE).artifact.id
    wait_until(lambda: first.stats().pending_uploads == 0, 10)
    assert origin_of(second.compile(LARGE)) == "REMOTE"
    wait_until(lambda: "cmdstat_hexists" in " ".join(redis.call("INFO", "commandstats")))
    assert third.json("cache", "prune", "--id", entry[:12])
    assert redis.call("HEXISTS", f"kiln:1:entries:{entry[:32]}", entry) == ["0"]
    assert redis.call("ACL", "LOG") == first.warnings() == second.warnings() == []


@pytest.mark.parametrize("said", ["NOPERM", "READONLY"])
def test_a_replica_that_may_only_read_says_so_and_writes_once_it_may(
    start, start_redis, redis, said
):
    writer = start("--remote-cache", redis.url)
    writer.compile(numbered(1))
    writer.stop()
    flags = as_user(redis, READING if said == "NOPERM" else "+@all")
    if said == "READONLY":
        # This primary never answers, so the replica keeps its own data.
        primary = start_redis()
        suspend(primary.process.pid)
        redis.call("REPLICAOF", "127.0.0.1", primary.port)
    reader = start(*flags)
    assert [origin_of(reader.compile(numbered(n))) for n in (1, 2)] == ["REMOTE", "COMPILED"]
    wait_until(lambda: reader.stats().pending_uploads == 0, 10)
    (warning,) = reader.warnings()
    assert "does not let this replica write" in warning and said in warning

    as_user(redis, WRITING)
    redis.call("REPLICAOF", "NO", "ONE")
    reader.compile(numbered(3))
    assert origin_of(start(*flags).compile(numbered(3))) == "REMOTE"
    wait_until(lambda: "takes this replica's entries again" in reader.log())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_replica_that_may_only_read_a_folder_keeps_no_write_waiting(start, folder):
    for path in (folder, folder.parent):
        path.chmod(0o777)
    Path("tier/v1").mkdir(0o755, parents=True)
    flags = ("--listen", f"unix:{folder}/s", "--cache", folder / "c.db")
    reader = start(*flags, "--remote-cache", f"file://{folder}/tier", user=54323)
    reader.compile(numbered(1))
    wait_until(lambda: reader.stats().pending_uploads == 0, 10)
    assert "does not let this replica write" in reader.warnings()[0]
