import grpc
import pytest
from harness import (
    EMPTY_KERNEL,
    ENDLESS,
    Daemon,
    code_of,
    numbered,
    proto,
    request,
    value_of,
    wait_until,
    write,
)

pb = proto()
# The compiler expands each table, which together takes gigabytes within seconds.
GREEDY = "".join(
    f"constexpr int table{n}[2000000] = {{1}};\n__constant__ int value{n} = table{n}[1];\n"
    for n in range(100)
)


@pytest.fixture(scope="module")
def small():
    limits = (
        "--max-source-size 4K --max-header-size 8K --max-headers 5 --max-batch 3 --max-checks 9"
    )
    with Daemon(*limits.split(), "--max-message-size", "1M") as daemon:
        yield daemon


def test_a_request_past_a_size_limit_is_told_the_flag(small):
    def headers(count, size):
        return {"headers": [{"name": f"{n}.h", "text": " " * size} for n in range(count)]}

    for result, flag in [
        (small.compile(" " * 5000), "--max-source-size"),
        (small.compile("", program=headers(6, 1)), "--max-headers"),
        (small.compile("", program=headers(2, 5000)), "--max-header-size"),
    ]:
        assert (code_of(result), list(result.error.names)) == ("LIMIT_EXCEEDED", [flag])


@pytest.mark.parametrize(
    ("count", "size", "flag"),
    [(6, 1, "--max-headers"), (2, 5000, "--max-header-size"), (1, 2000000, "--max-header-size")],
)
def test_headers_on_disk_count_too(small, count, size, flag):
    write("k.cu", "".join(f'#include "{n}.h"\n' for n in range(count)))
    for n in range(count):
        write(f"{n}.h", " " * size)
    assert small.result("k.cu", status=1)["error"]["names"] == [flag]


def test_a_call_past_a_count_limit_is_told_the_flag(small):
    with pytest.raises(grpc.RpcError, match="--max-batch"):
        list(small.stub.CompileBatch(pb.BatchRequest(items=[{"id": str(n)} for n in range(4)])))
    with pytest.raises(grpc.RpcError, match="--max-checks"):
        small.compile("", launches=[{}] * 10)
    with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        small.compile(" " * 2000000)


def test_a_full_queue_refuses_at_once(start):
    daemon = start("--workers", 1, "--max-queue", 1)
    calls = [daemon.stub.Compile.future(request(ENDLESS + " " * n)) for n in range(2)]
    wait_until(lambda: daemon.stats().queued == 1)
    with pytest.raises(grpc.RpcError, match="--max-queue"):
        daemon.compile(EMPTY_KERNEL)
    assert all(call.cancel() for call in calls)


@pytest.mark.parametrize(
    ("source", "flag", "limit", "code"),
    [
        (ENDLESS, "--compile-timeout", "2s", "COMPILE_TIMED_OUT"),
        (GREEDY, "--worker-memory", "300M", "COMPILE_OUT_OF_MEMORY"),
    ],
    ids=["time", "memory"],
)
def test_a_runaway_compile_fails_at_its_limit_alone_and_is_not_cached(
    start, source, flag, limit, code
):
    daemon = start(flag, limit, "--workers", 2)
    runaway = daemon.stub.Compile.future(request(source))
    assert value_of(daemon.compile(numbered(1))) == 1
    result = runaway.result(120).results[0]
    assert (code_of(result), list(result.error.names)) == (code, [flag])
    assert code_of(daemon.compile(source, cache_only=True)) == "NOT_CACHED"
    assert value_of(daemon.compile(numbered(2))) == 2


def test_a_bulk_job_does_not_starve_an_interactive_caller(start):
    daemon = start("--workers", 1)
    items = [{"id": str(n), "request": request(ENDLESS + " " * n)} for n in range(50)]
    batch = daemon.stub.CompileBatch(pb.BatchRequest(items=items))
    wait_until(lambda: daemon.stats().queued > 0)
    assert value_of(daemon.compile(numbered(1))) == 1
    batch.cancel()
    wait_until(lambda: daemon.stats().running == 0)


def test_workers_are_bounded_by_the_cpus_that_the_daemon_may_use(start):
    assert start(prefix=["taskset", "1"]).stats().workers == 1
