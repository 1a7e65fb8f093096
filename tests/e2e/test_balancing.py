"""One caller, and several replicas behind one address."""

import socket
import struct
import threading

import kiln
import pytest
from harness import cli, cli_json, numbered, slow, wait_until, write


def replicas(start, count, *flags):
    daemons = [start("--listen", "127.0.0.1:0", "--workers", 1, *flags) for _ in range(count)]
    return daemons, "ipv4:" + ",".join(daemon.address for daemon in daemons)


def sweep(source, points):
    write("k.cu", source)
    matrix = f'[[kernel]]\nsource = "k.cu"\ndefines.N = {list(range(points))}'
    return write("m.toml", f'targets = "sm_80"\n{matrix}')


def compiles(daemons):
    return [daemon.stats().compiles for daemon in daemons]


def test_a_warm_keeps_every_replica_busy_at_once(start):
    daemons, fleet = replicas(start, 3)
    warm = threading.Thread(target=cli, args=("warm", sweep(slow("N"), 9), "--server", fleet))
    warm.start()
    wait_until(lambda: all(each.stats().queued for each in daemons) or not warm.is_alive())
    assert warm.is_alive()
    warm.join()
    assert sum(compiles(daemons)) == 9 and min(compiles(daemons)) >= 2


def test_a_warm_outlives_a_replica(start):
    daemons, fleet = replicas(start, 2)
    killer = threading.Thread(
        target=lambda: wait_until(lambda: daemons[0].stats().compiles) and daemons[0].kill()
    )
    killer.start()
    report = cli_json("warm", sweep(numbered("N"), 60), "--server", fleet)
    killer.join()
    assert (report["compiled"] + report["cached"], report["failed"]) == (60, 0)


def test_compiles_with_headers_and_batches_are_spread_too(start):
    daemons, fleet = replicas(start, 2)
    write("a.h", numbered("N"))
    program = kiln.Program.from_file(write("k.cu", '#include "a.h"'))
    with kiln.Client(fleet) as client:
        for number in (0, 0, 0, *range(1, 9)):
            client.compile(program.with_defines(N=number), "sm_80")
        assert min(before := compiles(daemons)) >= 4
        jobs = {str(n): kiln.Job(program.with_defines(N=n), "sm_86") for n in range(10)}
        outcomes = dict(client.batch({**jobs, "bad": kiln.Job("oops", "sm_86")}))
        assert outcomes.pop("bad").code == "COMPILE_FAILED"
        assert len({compiled.id for compiled in outcomes.values()}) == 10
        assert all(now >= then + 4 for now, then in zip(compiles(daemons), before, strict=True))
        with pytest.raises(TypeError, match="text"):
            list(client.batch({1: jobs["1"]}))
        assert client.stats().replica in [f"ipv4:{daemon.address}" for daemon in daemons]


def test_statistics_and_cache_commands_name_their_replica(start):
    daemons, fleet = replicas(start, 2, "--token-file", write("tokens", "t admin"))
    flags = ("--server", fleet, "--token-file", "tokens")
    names = [f"ipv4:{daemon.address}" for daemon in daemons]
    shown = cli("stats", *flags).stdout
    assert all(f"replica {name}" in shown for name in names)
    stats = cli_json("stats", *flags)
    assert int(stats["pid"]) == daemons[names.index(stats["replica"])].process.pid
    for command in (["list"], ["verify"], ["prune", "--all"], ["export", "e"], ["import", "e"]):
        assert "of the replica ipv4:127.0.0.1:" in cli("cache", *command, *flags).stderr
    assert cli_json("cache", "list", *flags)["replica"] in names
    assert "replica" not in cli_json("stats", "--server", daemons[0].address, *flags[2:])
    daemons[1].kill()
    assert f"{daemons[1].address} does not answer" in cli("stats", *flags).stderr


@pytest.fixture
def name_server():
    """Its address, and the list of IPv4 addresses that it gives for any name."""
    addresses = []
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(0.05)
        stopped = threading.Event()

        def serve():
            while not stopped.is_set():
                try:
                    query, sender = server.recvfrom(512)
                except TimeoutError:
                    continue
                question = query[12 : query.index(b"\0", 12) + 5]
                given = list(addresses) if question.endswith(b"\0\1\0\1") else []
                header = query[:2] + struct.pack("!5H", 0x8180, 1, len(given), 0, 0)
                record = struct.pack("!3HIH", 0xC00C, 1, 1, 1, 4)
                records = b"".join(record + socket.inet_aton(each) for each in given)
                server.sendto(header + question + records, sender)

        thread = threading.Thread(target=serve)
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}", addresses
        stopped.set()
        thread.join()


def test_a_client_follows_a_name_as_replicas_come_and_go(start, name_server):
    resolver, addresses = name_server
    first = start("--listen", "127.0.0.1:0")
    port = first.address.split(":")[1]
    addresses.append("127.0.0.1")
    numbers = iter(range(10**6))
    with kiln.Client(f"dns://{resolver}/kiln.test:{port}", allow_plaintext=True) as client:
        client.compile(numbered(next(numbers)), "sm_80")
        second = start("--listen", f"127.0.0.2:{port}")
        addresses.append("127.0.0.2")
        wait_until(lambda: client.compile(numbered(0), "sm_80") and second.stats().compiles)
        first.kill()
        for _ in range(4):
            assert client.compile(numbered(next(numbers)), "sm_80").origin == "COMPILED"
