"""What once made the daemon stall, swell or stop answering."""

import contextlib
import os
import queue
import resource
import shutil
import socket
import sqlite3
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from costs import cost_of, measures_memory
from harness import (
    BUILD,
    EMPTY_KERNEL,
    Daemon,
    cli,
    cli_json,
    code_of,
    in_parallel,
    is_running,
    numbered,
    origin_of,
    proto,
    request,
    suspend,
    value_of,
    wait_until,
    write,
)


@pytest.fixture(scope="module", autouse=True)
def warm_on_a_stopped_daemon(tmp_path_factory):
    """`kiln warm` waits for 30 s before it gives up, so it waits while this file's tests run."""
    with contextlib.chdir(tmp_path_factory.mktemp("warm")):
        manifest = sweep(1000).absolute()
    with Daemon() as daemon:
        command = [BUILD / "bin/kiln", "warm", manifest, "--server", daemon.address]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stderr=quiet, stdout=quiet) as warm:
            try:
                wait_until(lambda: daemon.stats().compiles)
                suspend(daemon.process.pid)
                yield warm
            finally:
                warm.kill()


def test_it_accepts_again_after_running_out_of_descriptors(start):
    daemon = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    assert value_of(daemon.compile(numbered(1))) == 1
    with contextlib.ExitStack() as connections:
        for _ in range(300):
            connections.enter_context(socket.socket(socket.AF_UNIX)).connect(daemon.address[5:])
        wait_until(lambda: "refusing connections" in daemon.log(), 10)
        assert value_of(daemon.compile(numbered(2))) == 2
    wait_until(lambda: daemon.cli("health", status=None).returncode == 0, 20)


@pytest.mark.parametrize("removed", ["*.sock", "*", "."])
def test_a_per_user_daemon_whose_files_are_removed_is_still_reached(removed):
    runtime = Path(os.environ["KILN_RUNTIME_DIR"])
    first = cli_json("stats")["pid"]
    for path in [runtime] if removed == "." else list(runtime.glob(removed)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    second = cli_json("stats", timeout=30)["pid"]
    if second != first:
        wait_until(lambda: not is_running(first))
    assert cli_json("daemon", "status")["pid"] == second


def test_a_daemon_that_exits_leaves_anothers_socket(start, folder):
    flags = ("--listen", f"unix:{folder}/run/s")
    (folder / "run").mkdir()
    old = start(*flags)
    suspend(old.process.pid)
    shutil.rmtree("run")
    (folder / "run").mkdir()
    new = start(*flags)
    old.stop()
    assert new.json("stats")["pid"] == new.process.pid and not new.warnings()


@pytest.mark.parametrize("name", ["a%41", "a#b", "a?b=c", "a b"])
def test_a_runtime_folder_may_have_any_name(folder, name):
    environment = {"KILN_RUNTIME_DIR": str(folder / name)}
    assert cli_json("stats", env=environment, timeout=30)["pid"]
    cli("daemon", "stop", env=environment)


def test_a_suspended_jobs_compiles_do_not_hold_up_another_caller(start):
    daemon, outboxes, streams = start("--workers", 2, "--file-timeout", "10m"), [], []
    for number in range(8):
        asked = request(f'#include "{number}.h"', program={"working_directory": os.getcwd()})
        outboxes.append(queue.SimpleQueue())
        outboxes[-1].put(proto().ClientMessage(compile=asked))
        streams.append(daemon.stub.WithFiles(iter(outboxes[-1].get, None)))
    wait_until(lambda: (stats := daemon.stats()).running + stats.queued == 8)
    try:
        assert value_of(daemon.stub.Compile(request(numbered(1)), timeout=60).results[0]) == 1
    finally:
        for outbox in outboxes:
            outbox.put(None)


def sweep(points, source=EMPTY_KERNEL, targets='"sm_80"', rest=""):
    write("k.cu", source)
    kernel = f'source = "k.cu"\ndefines = {{ N = {list(range(points))} }}\n{rest}'
    return write("warm.toml", f"targets = [{targets}]\n[[kernel]]\n{kernel}")


@pytest.mark.parametrize("queue_size", [0, 4])
def test_a_lone_warm_or_batch_never_overflows_the_queue(start, queue_size):
    daemon = start("--workers", 2, "--max-queue", queue_size)
    targets = ["sm_75", "sm_80", "sm_86", "sm_90"]
    assert daemon.json("warm", sweep(6, targets=str(targets)[1:-1]))["compiled"] == 24
    items = [
        {"id": str(n), "request": {"program": {"source": numbered(n)}, "targets": targets}}
        for n in range(6)
    ]
    results = daemon.stub.CompileBatch(proto().BatchRequest(items=items))
    assert [result.status_code for result in results] == [0] * 6


@contextlib.contextmanager
def write_lock(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def test_callers_do_not_queue_for_another_processs_lock_and_nothing_is_lost(start):
    daemon = start()
    with write_lock(daemon.cache):
        assert in_parallel(12, lambda n: value_of(daemon.compile(numbered(n)))) == list(range(12))
        assert daemon.stats().cache_entries == 0
    wait_until(lambda: daemon.stats().cache_entries == 12, 20)


def test_a_database_that_is_locked_at_the_start_is_written_once_it_is_free(start):
    daemon = start()
    daemon.stop()
    with write_lock(daemon.cache):
        daemon.start()
        daemon.compile(numbered(1))
    daemon.compile(numbered(2))
    assert daemon.stats().cache_entries == 2


class SlowLink:
    """Passes a port on, with each answer held back."""

    def __init__(self, port):
        self.port, self.delay = port, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self.listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", self.port))
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink, slowly):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                time.sleep(self.delay * slowly)
                sink.sendall(data)


def test_the_remote_timeout_bounds_a_whole_miss(start, redis):
    link = SlowLink(redis.port)
    with link.listener:
        daemon = start("--remote-cache", f"redis://127.0.0.1:{link.listener.getsockname()[1]}")
        link.delay = 0.8
        assert [value_of(daemon.compile(numbered(n))) for n in (1, 2)] == [1, 2]
    (warning,) = daemon.warnings()
    assert "--remote-timeout" in warning


def test_a_distant_tier_that_stalls_once_is_used_again(start, redis):
    link = SlowLink(redis.port)
    near = start("--remote-cache", redis.url)
    near.compile(numbered(1))
    with link.listener:
        # The start times out. From then on, a round trip takes over a quarter of the timeout.
        link.delay = 3
        url = f"redis://127.0.0.1:{link.listener.getsockname()[1]}"
        far = start("--remote-cache", url, "--remote-timeout", "2s")
        link.delay = 0.51
        wait_until(lambda: "is back" in far.log(), 30)
        far.compile(numbered(2))
        far.wait_for_uploads()
        link.delay = 0
        assert (
            origin_of(far.compile(numbered(1))) == origin_of(near.compile(numbered(2))) == "REMOTE"
        )


@pytest.mark.parametrize("tier", ["disk", "folder", "redis"])
def test_40_versions_of_one_header_all_hit_in_turn(start, folder, request, tier):
    flags = () if tier == "disk" else ("--remote-cache", f"file://{folder}/shared")
    if tier == "redis":
        flags = ("--remote-cache", request.getfixturevalue("redis").url)
    first = start(*flags)
    write("k.cu", '#include "a.h"\n__constant__ int value = VALUE;')
    for daemon, compiles in ((first, 40), (start(*flags), 0) if flags else (first, 40)):
        for version in range(40):
            write("a.h", f"#define VALUE {version}")
            assert daemon.result("k.cu")["artifact"]["constants"]["value"] == str(version)
        assert daemon.stats().compiles == compiles


def test_a_name_that_demangles_to_gigabytes_is_shortened_and_a_long_one_is_whole(daemon):
    # NVRTC itself would take long over such a type, so its symbol is given outright.
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    bomb = "_ZN2ns1kI1PIiiE" + "".join(f"S1_IS{n}_S{n}_E" for n in digits[2:28]) + "EEvv"
    types = [f"a_rather_long_name_of_a_type_{n}" for n in range(50)]
    source = f'extern "C" __global__ void {bomb}() {{}}\n'
    source += "".join(f"struct {name};\n" for name in types)
    source += "template <class...> __global__ void wide() {}"
    wide = f"wide<{', '.join(types)}>"
    artifact = daemon.compile(source, program={"name_expressions": [wide]}).artifact
    assert len(artifact.lowered_names[wide]) > 1024
    assert {kernel.display_name for kernel in artifact.kernels} == {"ns::k<...>", wide}


def test_thousands_of_misspelt_launches_get_a_short_list_each(daemon):
    source = "".join(f'extern "C" __global__ void kernel_{n}() {{}}\n' for n in range(500))
    result = daemon.compile(source, launches=[{"kernel": f"oops{n}"} for n in range(500)])
    assert code_of(result) == "KERNEL_NOT_FOUND" and "488 more" in result.verdicts[0].error.message
    assert result.ByteSize() < 1_500_000


@measures_memory
def test_the_points_of_a_matrix_share_their_source():
    manifest = sweep(10000, "//" + "x" * 100_000 + "\n" + EMPTY_KERNEL)
    nobody = ("--server", "unix:nobody")
    assert cost_of("kiln", "warm", manifest, *nobody).peak_megabytes < 500
    selection = cost_of("kiln", "select", manifest, *nobody)
    assert selection.peak_megabytes < 500 and "too much for one selection" in selection.stderr


def test_a_name_cannot_steer_the_terminal_or_forge_a_line(start):
    daemon, name = start(), "a\x1b[2J\nforged.cu(1): error: b.cu"
    write(name, "__global__ void k() { int unused; }")
    write("bad" + name, "oops")
    escaped = name.replace("\x1b", "\\u001b").replace("\n", "\\n")
    write("warm.toml", f'targets = ["sm_80"]\n[[kernel]]\nsource = "bad{escaped}"')
    commands = [("compile", name, "-t", "sm_80"), ("compile", "bad" + name, "-t", "sm_80")]
    commands += [("explain", name, "-t", "sm_80"), ("warm", "warm.toml"), ("cache", "list")]
    commands += [("select", "warm.toml"), ("compile", "absent" + name, "-t", "sm_80")]
    for command in commands:
        result = daemon.cli(*command, status=None)
        printed = result.stdout + result.stderr
        assert "\\x1b[2J\\x0aforged" in printed, printed
        assert "\x1b" not in printed and "\nforged" not in printed, printed
    assert [each["severity"] for each in daemon.result(name)["diagnostics"]] == ["WARNING"]


def test_a_cubin_with_extended_section_numbers_is_read(daemon):
    cubin = bytearray(daemon.compile(numbered(7)).artifact.binary)
    (table,), (count, names) = (
        struct.unpack_from("Q", cubin, 40),
        struct.unpack_from("HH", cubin, 60),
    )
    struct.pack_into("HH", cubin, 60, 0, 0xFFFF)
    struct.pack_into("QI", cubin, table + 32, count, names)
    assert (
        cli_json("check", write("k.cubin", bytes(cubin)))["artifact"]["constants"]["value"] == "7"
    )


@pytest.mark.endurance
def test_warm_gives_up_on_a_daemon_that_is_stopped(warm_on_a_stopped_daemon):
    assert warm_on_a_stopped_daemon.wait(120) == 3
