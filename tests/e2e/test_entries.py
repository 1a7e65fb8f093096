"""Caller-made entries, through gRPC: leases, roles, and where such an entry may travel."""

import hashlib
import itertools
import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from entry_calls import SMALL, Exchange, find, store
from harness import GUEST_ENV, RELEASE, cli, cli_json, proto, run, wait_until, write
from kiln_run import one_compile

TRUST = "--trust-caller-entries"


def refusal(work):
    with pytest.raises(grpc.RpcError) as raised:
        work()
    return raised.value.code().name, raised.value.details()


def stats(daemon):
    return daemon.stub.GetStats(
        proto().GetStatsRequest(), metadata=[("authorization", "Bearer reads")]
    )


def as_admin(daemon, *arguments, **settings):
    return daemon.json(*arguments, env={"KILN_TOKEN": "rules"}, **settings)


def wait_for_uploads(daemon):
    wait_until(lambda: stats(daemon).pending_uploads == 0)


@pytest.fixture
def shared(start):
    tokens = write("tokens", "writes writer\nreads\nrules admin\nboth Admin Writer\n").absolute()
    return lambda *flags: start("--token-file", tokens, *flags)


def test_an_entry_is_kept_whole_past_the_message_limit_and_can_be_replaced(shared):
    daemon = shared("--max-message-size", "2M")
    large = {**SMALL, "big": os.urandom(5 << 20)}
    assert find(daemon) == "miss"
    store(daemon, large)
    daemon.restart()
    assert find(daemon, token="reads") == large
    assert (find(daemon, tool="jax"), find(daemon, key=b"other")) == ("miss", "miss")
    store(daemon)
    assert find(daemon) == SMALL
    counted = stats(daemon)
    own = counted.tools["triton"]
    assert (own.compiles, own.hits, own.saved_seconds) == (2, 2, 4)
    assert (counted.compiles, counted.hits, counted.cache_entries) == (2, 2, 1)


def test_any_tool_is_served_and_invented_names_do_not_grow_the_statistics(shared):
    daemon = shared()
    for number in range(70):
        assert find(daemon, tool=f"asked-{number}", token="reads") == "miss"
    for number in range(70):
        store(daemon, {"k": b"%d" % number}, tool=f"toy_{number}")
    assert find(daemon, tool="toy_0") == {"k": b"0"}
    assert find(daemon, tool="toy_69") == {"k": b"69"}
    tools = stats(daemon).tools
    own = {"nvrtc", "nvjitlink", "nvfatbin"}
    assert set(tools) - own == {"(other)", *(f"toy_{number}" for number in range(64))}
    assert (tools["toy_0"].compiles, tools["toy_0"].hits) == (1, 1)
    assert (tools["(other)"].compiles, tools["(other)"].hits) == (6, 1)


def test_only_a_writer_stores_or_holds_a_lease(shared, start):
    daemon = shared()
    for which, token in ((daemon, "reads"), (daemon, "rules"), (start(), "none")):
        code, details = refusal(lambda which=which, token=token: store(which, token=token))
        assert (code, "writer role" in details) == ("PERMISSION_DENIED", True)
        assert find(which, "LEASE", token=token) == "miss"
    store(daemon, token="both")
    assert find(daemon, "LEASE", token="reads") == SMALL


def test_callers_wait_for_the_lease_and_one_takes_over_when_its_holder_goes(shared):
    daemon = shared("--workers", 1)

    def wait_or_make(_):
        with Exchange(daemon, "LEASE") as exchange:
            answer = exchange.answer()
            if answer == "leased":
                exchange.send(SMALL)
            return answer

    with ThreadPoolExecutor(4) as pool:
        with Exchange(daemon, "LEASE") as holder:
            assert holder.answer() == "leased"
            answers = pool.map(wait_or_make, range(4))
            wait_until(lambda: stats(daemon).calls == 6)
            assert stats(daemon).running == 0
            assert find(daemon) == find(daemon, "LEASE", token="reads") == "miss"
            holder.put(piece={"output": "k.cubin", "data": b"half"})
        assert sorted(answers, key=str) == ["leased", SMALL, SMALL, SMALL]


def test_the_wait_for_a_stuck_holder_ends_and_its_entry_still_counts(shared):
    daemon = shared("--compile-timeout", "3s")
    with Exchange(daemon, "LEASE") as holder:
        assert holder.answer() == "leased"
        assert find(daemon, "LEASE") == "miss"
        holder.send(SMALL)
    assert find(daemon) == SMALL


def test_a_fleet_that_opts_in_makes_an_entry_once(shared, redis):
    first, second = (shared("--remote-cache", redis.url, TRUST) for _ in range(2))
    with Exchange(first, "LEASE") as holder:
        assert holder.answer() == "leased"
        with Exchange(second, "LEASE") as waiter:
            wait_until(lambda: stats(second).calls == 2)
            holder.send(SMALL)
            assert (waiter.answer(), waiter.origin) == (SMALL, "REMOTE")


def test_without_opting_in_nothing_crosses_a_shared_tier_either_way(shared, redis):
    trusting, wary = (shared("--remote-cache", redis.url, *flags) for flags in ([TRUST], []))
    store(trusting, key=b"theirs")
    store(wary, key=b"ours")
    for daemon in (trusting, wary):
        wait_for_uploads(daemon)
    assert find(wary, key=b"theirs") == find(trusting, key=b"ours") == "miss"
    with Exchange(trusting, "LEASE") as holder:
        assert holder.answer() == find(wary, "LEASE") == "leased"


@pytest.mark.parametrize(
    ("outer", "inner", "crosses"),
    [(0o755, 0o755, True), (0o700, 0o777, True), (0o755, 0o775, False), (0o777, 0o700, False)],
)
def test_a_folder_that_only_its_user_can_write_needs_no_opt_in(
    shared, folder, outer, inner, crosses
):
    tier = Path("outer/inner").absolute()
    (tier / "v1").mkdir(0o755, parents=True)
    for path, mode in (
        (folder.parent, 0o755),
        (folder, 0o755),
        (tier.parent, outer),
        (tier, inner),
    ):
        path.chmod(mode)
    maker = shared("--remote-cache", f"file://{tier}", TRUST)
    store(maker)
    wait_for_uploads(maker)
    assert find(shared("--remote-cache", f"file://{tier}")) == (SMALL if crosses else "miss")


def test_a_private_folder_is_trusted_when_it_comes_back_and_only_while_it_is_private(shared):
    # A file in the folder's place keeps it out of reach at the start.
    tier = write("tier", "").absolute()
    tier.parent.chmod(0o755)
    tier.parent.parent.chmod(0o755)
    late = shared("--remote-cache", f"file://{tier}")
    store(late)
    tier.unlink()
    wait_until(lambda: list(tier.glob("v1/???/[!.]*")), 20)

    other = shared("--remote-cache", f"file://{tier}", TRUST)
    assert find(other) == SMALL
    tier.chmod(0o777)
    keys = (b"%d" % number for number in itertools.count())

    def is_refused():
        store(other, key=(key := next(keys)))
        wait_for_uploads(other)
        return find(late, key=key) == "miss"

    wait_until(is_refused, 20)


def test_an_export_serves_only_a_daemon_that_opts_in(shared):
    maker = shared()
    store(maker)
    maker.cli("cache", "export", "all.db", env={"KILN_TOKEN": "rules"})
    for flags, expected in (([], "miss"), ([TRUST], SMALL)):
        assert find(shared("--read-only-cache", "all.db", *flags)) == expected
        importer = shared(*flags)
        report = as_admin(importer, "cache", "import", "all.db", status=int(expected == "miss"))
        assert find(importer) == expected
        assert int(report.get("untrusted", 0)) == (expected == "miss")
    assert TRUST in refusal(lambda: store(maker, recorded=True))[1]


def test_a_per_user_daemon_imports_its_users_own_export_and_no_other(folder, monkeypatch):
    def own_daemon():
        cli("daemon", "start")
        (socket,) = folder.parent.glob("run/*.sock")
        return SimpleNamespace(stub=proto().KilnStub(grpc.insecure_channel(f"unix:{socket}")))

    def export(file, outputs):
        store(own_daemon(), outputs)
        cli("cache", "export", file)
        cli("cache", "prune", "--all")
        cli("daemon", "stop")

    with monkeypatch.context() as stranger:
        stranger.setenv("XDG_STATE_HOME", str(folder / "stranger"))
        export("theirs.db", {"k.so": b"planted"})
    export("mine.db", SMALL)
    assert cli_json("cache", "import", "mine.db")["entries"] == "1"
    assert "KILN_TRUST_CALLER_ENTRIES=1" in cli("cache", "import", "theirs.db", status=1).stderr

    # The signature of one entry does not vouch for another under the same key.
    with sqlite3.connect("mine.db") as database:
        database.execute("ATTACH 'theirs.db' AS theirs")
        database.execute("UPDATE main.sealed SET bytes = (SELECT bytes FROM theirs.sealed)")
    database.close()
    cli("cache", "import", "mine.db", status=1)
    assert find(own_daemon()) == SMALL


def test_a_recording_whose_entries_are_passed_over_fails_though_its_compiles_succeed():
    cli("run", "--record", "recording", "--", *one_compile(RELEASE.library), env=GUEST_ENV)
    digest = hashlib.sha256(b"code").hexdigest()
    write(f"recording/files/{digest}", "code")
    entry = {"format": 1, "key": {"tool": "jax", "key": "a2V5"}, "outputs": {"k": digest}}
    write("recording/entries/one.json", json.dumps(entry))
    report = cli_json("warm", "recording", status=1)
    assert (report["cached"], report["entries_not_stored"]) == (1, 1)


def test_the_writer_is_listed_and_a_replacement_names_both_on_any_replica(shared, redis):
    first, second = (shared("--remote-cache", redis.url, TRUST) for _ in range(2))
    old, new = (f"token {hashlib.sha256(t).hexdigest()[:12]}" for t in (b"writes", b"both"))
    with Exchange(first, "LEASE") as holder:
        assert holder.answer() == "leased"
        holder.send(SMALL)
    wait_for_uploads(first)
    assert old in first.cli("cache", "list", env={"KILN_TOKEN": "rules"}).stdout
    assert first.warnings() == []
    for daemon in (second, first):
        store(daemon, {"k.cubin": b"other"}, token="both")
        (line,) = daemon.warnings()
        assert f'old_writer="{old}' in line and f'new_writer="{new}' in line
        assert as_admin(daemon, "cache", "list")["entries"][0]["writer"].startswith(new)


def test_an_entry_is_never_served_as_the_daemons_own_artifact(shared):
    daemon = shared()
    store(daemon, {"cubin": b"planted"})
    (entry,) = as_admin(daemon, "cache", "list")["entries"]
    reply = daemon.stub.GetArtifact(
        proto().GetArtifactRequest(id=entry["id"]), metadata=[("authorization", "Bearer rules")]
    )
    assert reply.error.code == proto().NOT_CACHED


@pytest.mark.parametrize("table", ["sealed", "chunks"])
def test_a_damaged_entry_is_a_miss(shared, table):
    daemon = shared()
    store(daemon, {"big": os.urandom(1 << 20)})
    daemon.stop()
    with sqlite3.connect(daemon.cache) as database:
        database.execute(f"UPDATE {table} SET bytes = substr(bytes, 1, length(bytes) - 1)")
    database.close()
    daemon.start()
    assert find(daemon, "LEASE") == "leased"
    assert stats(daemon).damaged_entries == 1


def test_a_malformed_entry_is_refused_by_name(shared):
    daemon = shared("--max-entry-size", "1M")
    cases = [
        *(
            ({"outputs": {name: b"x"}}, "plain file name")
            for name in ("../a", "/a", "..", "", "a\n")
        ),
        ({"outputs": {"a": b""}}, "may not be empty"),
        ({"outputs": {}}, "as pieces"),
        ({"outputs": {str(n): b"x" for n in range(1025)}}, "1,024 outputs"),
        ({"outputs": {"a": bytes(2 << 20)}}, "--max-entry-size"),
        *(({"tool": name}, f"runs {name} itself") for name in ("nvrtc", "nvjitlink", "nvfatbin")),
        *(({"tool": name}, "not a tool's name") for name in ("", "Toy", "1a", "a b", "a" * 33)),
        ({"key": b""}, "key has from"),
    ]
    for fields, cause in cases:
        assert cause in refusal(lambda fields=fields: store(daemon, **fields))[1]
    assert stats(daemon).cache_entries == 0


def test_a_role_that_is_misspelt_is_reported_at_its_line():
    said = run("kilnd", "--token-file", write("tokens", "a\nb writter\n"), status=1).stderr
    assert "tokens:2" in said and "'writer'" in said
