import asyncio
import multiprocessing
import pickle
import sys

import kiln
import pytest
from harness import (
    EMPTY_KERNEL,
    ENDLESS,
    GUEST_ENV,
    KERNELS,
    ROOT,
    generate_stubs,
    in_parallel,
    numbered,
    run,
    wait_until,
    write,
)

FP8 = [
    kiln.Variant(name, kiln.Program.from_file(KERNELS / f"fp8_matmul_{name}.cu"))
    for name in ("wgmma", "mma")
]
JOBS = {"good": kiln.Job(numbered(1), "sm_80"), "bad": kiln.Job("oops", "sm_80")}


@pytest.fixture
def client(daemon):
    with kiln.Client(daemon.address) as connected:
        yield connected


def test_compile_with_include_folders_defines_and_launches(client, monkeypatch):
    client.stats()
    write("later/inc/a.h", "template <int N> __global__ void k(int* p) { *p = N * M; }")
    write("later/other/b.h", "")
    monkeypatch.chdir("later")
    program = kiln.Program(
        "#include <a.h>\n#include <b.h>",
        defines={"M": 2},
        include_dirs=["inc"],
        options=["-Iother"],
        name_expressions=["k<1>"],
    )
    compiled = client.compile(program, "h100", launches=[kiln.Launch(block=(32, 4), smem="max")])
    assert compiled.binary.startswith(b"\x7fELF") and compiled.target == "sm_90a"
    assert compiled.kernels[0].parameters == (kiln.Parameter(0, 8),)
    assert compiled.verdicts[0].dynamic_shared_bytes == 232448
    assert client.check(compiled.binary, [kiln.Launch(block=64)])[0].occupancy.blocks_per_sm == 32


def test_files_offered_with_a_request_give_no_stale_hit(client, daemon):
    for number in range(10):
        write(f"inc/{number}.h", "")
    source = "".join(f"#include <{number}.h>\n" for number in range(10))
    program = kiln.Program(source, include_dirs=["inc"])

    def origin_and_method():
        origin = client.compile(program, "sm_80").origin
        return origin, daemon.log().split("method=")[-1].split()[0]

    assert [origin_and_method() for _ in range(3)][2] == ("MEMORY", "Compile")
    write("inc/3.h", '#if __has_include("unoffered.h")\n#endif')
    assert origin_and_method() == ("COMPILED", "WithFiles")
    write("inc/unoffered.h", "")
    assert origin_and_method() == ("COMPILED", "WithFiles")


def test_each_list_of_includes_has_its_own_offer(client, daemon):
    for number in range(40):
        write(f"more/{number}.h", "")

    def method(headers):
        source = "".join(f"#include <{number}.h>\n" for number in range(headers))
        client.compile(kiln.Program(source, include_dirs=["more"]), "sm_80")
        return daemon.log().split("method=")[-1].split()[0]

    # Compiled, and then hits from which the client learns.
    assert [method(headers) for headers in (1, 2, 40, 2, 40)] == ["WithFiles"] * 5
    assert [method(headers) for headers in (2, 40, 1)] == ["Compile"] * 3


def test_errors_carry_their_fields_and_can_be_pickled(client):
    with pytest.raises(kiln.KernelError) as caught:
        client.compile(EMPTY_KERNEL, "sm_80", launches=[kiln.Launch(smem=131072)], devices=["a10"])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.required, error.limit) == ("SHARED_MEMORY_EXCEEDED", 131072, 101376)
    assert error.parts == {"static": 0, "dynamic": 131072}
    assert error.fixes[0].value == 101376 and "sm_80" in error.fits_on
    assert "sm_90" in error.fits_if_compiled_for

    with pytest.raises(kiln.KernelError) as caught:
        client.compile("\noops", "sm_80")
    assert caught.value.diagnostics[0].line == 2
    with pytest.raises(kiln.KernelError) as caught:
        client.compile("#error \x1b[2J", "sm_80")
    assert "\\x1b[2J" in str(caught.value)
    with pytest.raises(kiln.ServiceError, match="UNAVAILABLE"):
        kiln.Client("unix:nothing").stats()


def test_batch_and_select(client):
    outcomes = dict(client.batch(JOBS))
    assert isinstance(outcomes["good"], kiln.Compiled) and outcomes["bad"].code == "COMPILE_FAILED"
    chosen = client.select(FP8, "b200")
    assert (chosen.variant, chosen.rejected[0][1].code) == ("mma", "UNSUPPORTED_FEATURE")
    with pytest.raises(kiln.KernelError, match="NO_VARIANT_FITS") as caught:
        client.select(FP8, "a100")
    assert len(caught.value.rejected) == 2


@pytest.mark.parametrize(
    "targets",
    [["a100", "l40s"], ("a100", "l40s"), [], "a100,h100", "8.0;8.6", "8.0 8.6", "9.0+PTX"],
)
def test_a_call_for_one_target_refuses_any_other_number(client, daemon, targets):
    variants = [kiln.Variant("only", EMPTY_KERNEL)]
    with kiln.AsyncClient(daemon.address) as awaited:
        for call in (
            lambda: client.compile(EMPTY_KERNEL, targets),
            lambda: client.select(variants, targets),
            lambda: list(client.batch({"job": kiln.Job(EMPTY_KERNEL, targets)})),
            lambda: asyncio.run(awaited.compile(EMPTY_KERNEL, targets)),
            lambda: asyncio.run(awaited.select(variants, targets)),
        ):
            with pytest.raises(ValueError, match="one target"):
                call()
    assert client.compile(EMPTY_KERNEL, ["a100"]).target == "sm_80"


def test_text_names_several_gpus_wherever_a_list_does(client):
    named = "a100, NVIDIA H100 PCIe;86-real 8.9"
    listed = ["a100", "NVIDIA H100 PCIe", "86", "8.9"]
    assert kiln.gpus(named) == kiln.gpus(*listed)
    variant = kiln.Variant("only", EMPTY_KERNEL, targets=named)
    judged = client.judge([variant], named)
    assert [(each.gpu, each.fits) for each in judged] == [(gpu, True) for gpu in listed]
    compiled = client.compile(EMPTY_KERNEL, "80-real", launches=[kiln.Launch()], devices="a100,a10")
    assert len(compiled.verdicts) == 2
    assert client.compile(EMPTY_KERNEL, "8.0-virtual").binary.startswith(b"//")


def test_asyncio_does_the_same_and_a_cancelled_task_frees_its_worker(start):
    daemon = start()

    async def main():
        async with kiln.AsyncClient(daemon.address) as client:
            compiled = await asyncio.gather(
                *(client.compile(numbered(n), "sm_80") for n in range(4))
            )
            assert len({each.id for each in compiled}) == 4
            assert {name async for name, _ in client.batch(JOBS)} == set(JOBS)
            assert (await client.select(FP8, "h100")).variant == "wgmma"
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(client.compile(ENDLESS, "sm_80"), 1)
            wait_until(lambda: daemon.stats().running == 0)

    asyncio.run(main())


def test_one_client_serves_threads_and_forks_and_starts_the_daemon():
    client = kiln.Client()
    assert len(set(in_parallel(4, lambda n: client.compile(numbered(n), "sm_80").id))) == 4
    child = multiprocessing.get_context("fork").Process(
        target=client.compile, args=(numbered(9), "sm_80")
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0 and client.stats().compiles == 5


@pytest.mark.parametrize("place", ["first", "last", "added after the import"])
def test_stubs_generated_from_the_proto_are_imported_beside_the_package(daemon, folder, place):
    generate_stubs(folder / "generated")
    stubs, package = str(folder / "generated"), str(ROOT / "client/sdk/python")
    path = {"first": [stubs, package], "last": [package, stubs]}.get(place, [package])
    script = f"""
import sys, grpc, kiln
if {stubs!r} not in sys.path:
    sys.path.insert(0, {stubs!r})
from kiln.v1 import kiln_pb2_grpc, messages_pb2
stub = kiln_pb2_grpc.KilnStub(grpc.insecure_channel({daemon.address!r}))
print(stub.GetStats(messages_pb2.GetStatsRequest()).pid)
print(kiln.Client({daemon.address!r}).stats().pid)
"""
    printed = run(sys.executable, "-c", script, env={"PYTHONPATH": ":".join(path)}).stdout
    assert printed.split() == [str(daemon.process.pid)] * 2


def launching(daemon, script):
    """Runs in a new process, since the driver is found when it starts."""
    start = """
import ctypes, numpy, kiln
class Pair(ctypes.Structure):
    _fields_ = [("a", ctypes.c_int), ("b", ctypes.c_double)]
source = "struct Pair { int a; double b; }; __global__ void k(float x, Pair p, int* q) {}"
def kernel_for(target):
    return kiln.Client().compile(source, target).kernel()
def refusal(call):
    try:
        call()
    except kiln.KernelError as error:
        print(error.code, error.limit)
"""
    env = {
        **GUEST_ENV,
        "KILN_SERVER": daemon.address,
        "PYTHONPATH": str(ROOT / "client/sdk/python"),
    }
    return run(sys.executable, "-c", start + script, env=env).stdout.splitlines()


def test_the_loader_opts_in_once_and_explains_what_the_live_gpu_cannot_take(daemon, fake_gpus):
    printed = launching(
        daemon,
        """
k = kernel_for("native")
for size in (100000, 60000, 200000):
    k(1.5, Pair(), None, grid=16, block=32, smem=size, cluster=16)
refusal(lambda: k(1.5, Pair(), None, grid=1, smem=232449))
refusal(lambda: k(1.5, Pair(), None, grid=229, block=1024, cooperative=True))
refusal(lambda: k(1.5, Pair(), None, grid=1, stream=101))
""",
    )
    assert printed == [
        "SHARED_MEMORY_EXCEEDED 232448",
        "COOPERATIVE_GRID_TOO_LARGE 228",
        "INCOMPATIBLE_DEVICE None",
    ]
    assert [line for line in fake_gpus() if line.startswith("set")] == [
        "set 8=100000 on 0",
        "set 14=1 on 0",
        "set 8=200000 on 0",
    ]
    assert fake_gpus()[-1] == "launch grid=16 block=32 smem=200000 attribute4=16 first=1.5 on 0"


def test_each_device_gets_its_own_opt_in(daemon, fake_gpus, monkeypatch):
    monkeypatch.setenv("FAKE_CUDA_GPUS", "80:108,86:72")
    launching(
        daemon,
        """
k = kernel_for("sm_80")
for stream in (100, 101):
    k(2.0, Pair(), None, grid=1, smem="max", stream=stream)
""",
    )
    assert fake_gpus()[::2] == ["set 8=166912 on 0", "set 8=101376 on 1"]


def test_arguments_are_checked_against_the_parameter_layout(daemon, fake_gpus):
    printed = launching(
        daemon,
        """
k = kernel_for("native")
record = numpy.zeros((), numpy.dtype([("a", "i4"), ("b", "f8")], align=True))
k(numpy.float32(3), record, 0, grid=1)
for arguments in [(1.0, Pair()), (numpy.float64(1), Pair(), 0), (1.0, b"short", 0), (1.0, 5, 0),
                  (2**40, Pair(), 0), (1.0, Pair(), numpy.zeros(1)), (1.0, Pair(), "text")]:
    refusal(lambda: k(*arguments, grid=1))
""",
    )
    assert [line.split()[0] for line in printed] == ["INVALID_ARGUMENTS"] * 7
    assert len(fake_gpus()) == 1 and "first=3" in fake_gpus()[0]
