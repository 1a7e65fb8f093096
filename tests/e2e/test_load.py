"""Many readers, and readers that never read, do not harm a daemon's other callers."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from costs import measures_memory
from entry_calls import Exchange, find, store
from harness import in_parallel, proto, request, wait_until, write

MIB = 1 << 20
# Its cubin has 16 MB.
HUGE = "__device__ char table[16000000] = {1};\n"


@pytest.fixture
def shared(start):
    tokens = write("tokens", "writes writer admin\n").absolute()
    return lambda *flags: start("--token-file", tokens, *flags, token="writes")


def connect(daemon):
    """A connection of its own, which buffers little of what it is not asked to read."""
    options = {"grpc.use_local_subchannel_pool": 1, "grpc.http2.bdp_probe": 0}
    options["grpc.max_receive_message_length"] = -1
    channel = grpc.insecure_channel(daemon.address, list(options.items()))
    return SimpleNamespace(stub=proto().KilnStub(channel))


def peak_megabytes(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10


@measures_memory
@pytest.mark.parametrize(("tier", "files"), [("disk", 1), ("disk", 80), ("shared", 1)])
def test_the_readers_of_one_entry_share_one_copy(shared, folder, tier, files):
    # The entry is too large for the memory tier, too.
    flags = ["--memory-size", "1M", "--file-timeout", "10m"]
    if tier == "shared":
        flags += ["--remote-cache", f"file://{folder}/tier", "--trust-caller-entries"]
        flags += ["--remote-timeout", "60s"]
    outputs = {str(n): os.urandom(16 * MIB // files) for n in range(files)}
    daemon = shared(*flags)
    store(daemon, outputs)
    daemon.wait_for_uploads()
    if tier == "shared":
        daemon = shared(*flags)
    else:
        daemon.restart()
    before = peak_megabytes(daemon)
    with ExitStack() as stack:
        readers = [stack.enter_context(Exchange(connect(daemon), "LOOK_UP")) for _ in range(16)]
        # Each has begun to read before any has finished.
        for reader in readers:
            reader.call.initial_metadata()
        assert readers[-1].answer() == outputs
    assert peak_megabytes(daemon) - before < 160


@measures_memory
def test_the_readers_of_one_large_cubin_take_turns(start):
    daemon = start()
    size = len(daemon.compile(HUGE).artifact.binary)
    daemon.restart()
    before = peak_megabytes(daemon)
    assert in_parallel(16, lambda _: len(daemon.compile(HUGE).artifact.binary)) == [size] * 16
    assert peak_megabytes(daemon) - before < 16 * size / MIB


def test_one_connection_cannot_take_every_slot(shared):
    daemon = shared("--max-calls", 4, "--file-timeout", "10m")
    outputs = {"big": os.urandom(8 * MIB)}
    store(daemon, outputs)
    greedy = connect(daemon)
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(Exchange(greedy, "LOOK_UP")).call.initial_metadata()
        assert find(daemon) == outputs


def test_every_stream_whose_caller_stops_is_ended(shared):
    daemon = shared("--file-timeout", "2s")
    store(daemon, {"big": os.urandom(2 * MIB)})
    metadata = [("authorization", "Bearer writes")]
    items = [
        {"id": str(n), "request": request("__device__ char a[50000] = {1};")} for n in range(40)
    ]
    stub = connect(daemon).stub
    with Exchange(connect(daemon), "LOOK_UP") as reader, Exchange(daemon, "STORE") as writer:
        writer.put(piece={"output": "half", "data": b"x"})
        calls = [
            reader.call,
            stub.CompileBatch(proto().BatchRequest(items=items), metadata=metadata),
            stub.ExportCache(proto().ExportCacheRequest(), metadata=metadata),
            stub.ImportCache.future(iter(reader.outbox.get, None), metadata=metadata),
        ]
        wait_until(lambda: len(re.findall(r"outcome=(cancelled|invalid)", daemon.log())) == 5)
        assert daemon.stats().calls == 1
        reader.outbox.put(None)
        for call in calls:
            call.cancel()
