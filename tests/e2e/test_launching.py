"""What Python's launches ask of the driver: graphs, streams, devices and tensor maps."""

import sys

import pytest
from harness import GUEST_ENV, ROOT, run

START = """
import gc, types, numpy, kiln
from concurrent.futures import ThreadPoolExecutor
from fake_arrays import *
client = kiln.Client()
def kernel(parameters=""):
    return client.compile(f"__global__ void k({parameters}) {{}}", "sm_80").kernel()
def on_a_new_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()
"""


@pytest.fixture
def script(daemon, fake_gpus, monkeypatch):
    """Runs Python beside two GPUs. Returns the words that it printed, and the driver's log."""
    monkeypatch.setenv("FAKE_CUDA_GPUS", "80:108,86:72")
    path = f"{ROOT / 'client/sdk/python'}:{ROOT / 'tests/fake_driver'}"

    def run_script(text):
        env = {**GUEST_ENV, "KILN_SERVER": daemon.address, "PYTHONPATH": path}
        printed = run(sys.executable, "-c", START + text, env=env).stdout.split()
        return printed, [line.replace(" grid=1 block=1 smem=0", "") for line in fake_gpus()]

    return run_script


def test_a_graph_outlives_the_kernel_object_that_it_captured(script):
    printed, _ = script("""
with capture(100) as graph:
    kernel()(grid=1, stream=100)
gc.collect()
kernel()(grid=1)
print(driver.cuGraphLaunch(graph))
""")
    assert printed == ["0"]


def test_a_function_handle_outlives_its_kernel_object(script):
    _, log = script("""
k = kernel()
k.function(kiln.Launch())
k(grid=1)
del k
kernel()(grid=1)
""")
    assert "unload 1" not in log


def test_a_dropped_kernel_is_unloaded_later_and_spoils_no_capture(script):
    printed, log = script("""
dropped = kernel()
dropped(grid=1, stream=100)
with capture(100) as graph:
    del dropped
    kernel()(grid=1, stream=100)
print(driver.cuGraphLaunch(graph))
kernel()(grid=1)
""")
    assert printed == ["0"]
    assert log[2:] == ["unload 1", "launch on 0"]


@pytest.mark.parametrize(
    ("array", "launch"),
    [
        ("Interface(1, stream=201)", "launch first=4 stream=201 on 1"),
        ("Interface(1, stream=2)", "launch first=4 stream=2 on 1"),
        ("Interface(1)", "launch first=4 on 1"),
        ("Interface(HOST)", "launch first=4 on 0"),
    ],
)
def test_a_launch_goes_to_its_arrays_stream_and_device(script, array, launch):
    assert script(f"kernel('float*')({array}, grid=1)")[1] == [launch]


def test_the_streams_of_other_arrays_are_ordered_before_and_after(script):
    _, log = script("""
arrays = [Interface(0, 100), Interface(0, 200), Interface(1, 1), Interface(0, 200)]
kernel("float*, float*, float*, float*")(*arrays, grid=1)
""")
    assert log == [
        "100 on 0 waits for 200 on 0",
        "100 on 0 waits for 0 on 1",
        "launch first=4 stream=100 on 0",
        "200 on 0 waits for 100 on 0",
        "0 on 1 waits for 100 on 0",
    ]


def test_a_given_stream_is_ordered_with_an_arrays_own_but_not_in_a_capture(script):
    _, log = script("""
k = kernel("float*")
k(Interface(0, 200), grid=1, stream=100)
k(Interface(0, 1), grid=1, stream=0)
with capture(100):
    k(Interface(0, 200), grid=1, stream=100)
""")
    assert log == [
        "100 on 0 waits for 200 on 0",
        "launch first=4 stream=100 on 0",
        "200 on 0 waits for 100 on 0",
        "launch first=4 on 0",
        "launch first=4 stream=100 on 0",
    ]


def test_two_frameworks_are_ordered_unless_a_stream_is_given(script):
    _, log = script("""
Tensor, Array = install_frameworks(torch_stream=100, cupy_stream=200)
k = kernel("float*, float*")
k(Array(1), Tensor(1), grid=1)
k(Array(1), Tensor(1), grid=1, stream=301)
""")
    assert log == [
        "101 on 1 waits for 201 on 1",
        "launch first=4 stream=101 on 1",
        "201 on 1 waits for 101 on 1",
        "launch first=4 stream=301 on 1",
    ]


@pytest.mark.parametrize(("current", "chosen"), [(100, 101), (0, 201)])
def test_a_stream_that_was_made_current_goes_before_an_arrays_own(script, current, chosen):
    _, log = script(f"""
install_frameworks(torch_stream={current}, cupy_stream=0)
kernel("float*")(Interface(1, 201), grid=1)
""")
    assert f"launch first=4 stream={chosen} on 1" in log


def test_a_default_stream_object_names_its_device(script):
    _, log = script("kernel()(grid=1, stream=types.SimpleNamespace(cuda_stream=0, device_index=1))")
    assert log == ["launch on 1"]


def test_a_dlpack_producer_is_told_the_launchs_stream(script):
    printed, log = script("""
k, array = kernel("float*"), Exported(1, like=numpy.zeros(4))
k(array, grid=1)
k(array, grid=1, stream=101)
print(*array.streams)
""")
    assert printed == ["1", "101"]
    assert log == ["launch first=4 on 1", "launch first=4 stream=101 on 1"]


def test_a_tensor_map_is_made_on_its_arrays_device_from_any_thread(script):
    _, log = script("on_a_new_thread(lambda: kiln.TensorMap(Strided(1), (8, 32)))")
    assert log == ["map type=7 32 8:128 on 1"]


def test_a_tensor_map_takes_each_protocol_and_brings_its_arrays_stream(script):
    _, log = script("""
kiln.TensorMap(Exported(1, like=numpy.zeros((8, 64), "i4")[:, :32]), (8, 32))
tiles = kiln.TensorMap(Interface(1, 201, shape=(2, 8, 32), typestr="<f2"), (1, 8, 32))
source = "struct Map { char bytes[128]; }; __global__ void k(Map) {}"
client.compile(source, "sm_80").kernel()(tiles, grid=1)
""")
    assert log[:2] == ["map type=3 32 8:256 on 1", "map type=6 32 8:64 2:512 on 1"]
    assert log[2].endswith("stream=201 on 1")


def test_a_tensor_map_keeps_the_sign_of_its_integers(script):
    _, log = script("""
driver.cuCtxPushCurrent_v2(1)
for name in ("u4", "i4", "u8", "i8", "i2", "i1"):
    kiln.TensorMap(Strided(0, name, (32,), (int(name[1]),)), (16,))
""")
    assert [line.split()[1] for line in log] == [f"type={n}" for n in (2, 3, 4, 5, 1, 0)]


@pytest.mark.parametrize(
    ("gpu", "cleared"), [(90, False), (100, True), (110, True), (120, True), (130, False)]
)
def test_bit_85_is_cleared_for_small_views_on_blackwell(script, monkeypatch, gpu, cleared):
    monkeypatch.setenv("FAKE_CUDA_GPUS", f"{gpu}:100")
    printed, _ = script("""
driver.cuCtxPushCurrent_v2(1)
for shape, row in [((2, 32), 2**17 - 144), ((2, 32), 2**17 - 128), ((2, 32), 128)]:
    encoded = bytes(kiln.TensorMap(Strided(0, "f4", shape, (row, 4)), shape))
    print(2**1024 - 1 - int.from_bytes(encoded, "little"))
""")
    assert printed == [str(2**85 if cleared else 0), "0", "0"]


def test_a_tensor_map_that_the_driver_refuses_is_an_invalid_argument(script):
    printed, _ = script("""
try:
    kiln.TensorMap(Strided(0, shape=(8, 0)), (8, 32))
except kiln.KernelError as error:
    print(error.code)
""")
    assert printed == ["INVALID_ARGUMENTS"]
