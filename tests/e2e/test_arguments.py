"""A kernel gets the value that Python gave, or the launch is refused."""

import json
import re
import sys
from pathlib import Path

import pytest
from harness import GUEST_ENV, ROOT, run

START = """
import ctypes, json, numpy, kiln
from fake_arrays import Interface
client = kiln.Client()
def source(parameters, linkage='extern "C"'):
    return f"#include <cuda_bf16.h>\\n" * ("__" in parameters) + (
        f"{linkage} __global__ void k({parameters}) {{}}")
def outcome(kernel, *arguments):
    try:
        kernel(*arguments, grid=1)
    except kiln.KernelError as error:
        return print(json.dumps(error.message))
    print(json.dumps("launched"))
"""


@pytest.fixture
def launches(daemon, fake_gpus):
    """Runs a script. Returns each launch's outcome, and the first arguments, read as floats."""

    def run_script(text):
        path = f"{ROOT / 'client/sdk/python'}:{ROOT / 'tests/fake_driver'}"
        env = {**GUEST_ENV, "KILN_SERVER": daemon.address, "PYTHONPATH": path}
        printed = run(sys.executable, "-c", START + text, env=env).stdout.splitlines()
        firsts = re.findall(r"first=(\S+)", "\n".join(fake_gpus()))
        return [json.loads(line) for line in printed], firsts

    return run_script


def test_an_int_is_converted_for_a_float_however_the_kernel_was_made(launches):
    outcomes, firsts = launches("""
plain = source("float x, int n")
ptx = client.compile(plain, output="ptx").binary.decode()
for compiled in (
    client.compile(plain), client.compile(ptx), client.link([plain]), client.link([ptx]),
    client.link([plain], lto=True), client.compile(source("float x, int n", "")),
    client.compile(source("const __grid_constant__ float x, int n")),
    client.select([kiln.Variant("only", plain)]).compiled,
):
    outcome(compiled.kernel(), 2, 1000)
""")
    assert (outcomes, firsts) == (["launched"] * 8, ["2"] * 8)


@pytest.mark.parametrize("linkage", ['extern "C"', ""])
def test_a_value_of_the_wrong_kind_or_range_is_refused(launches, linkage):
    wrong = {
        "1.0, 2.5, None": "argument 1 of k (float): the parameter is",
        "1.0, 2, 3.0": "argument 2 of k (float): the parameter is",
        "Interface(0), 2, None": "argument 0 of k (Interface): the parameter is a floating-point",
        "numpy.int64(1), 2, None": "argument 0 of k (int64): the parameter is a floating-point",
        "1.0, numpy.float32(2), None": "argument 1 of k (float32): the parameter is",
        "1.0, ctypes.c_float(2), None": "argument 1 of k (c_float): the parameter is",
        "1.0, 2**31, None": "outside the parameter's range, -2147483648 to 2147483647",
        "1.0, 2, -1": "outside the parameter's range, 0 to",
        "2**60 + 1, 2, None": "could be rounded",
    }
    script = f"k = client.compile(source('double x, int n, float* p', {linkage!r})).kernel()\n"
    outcomes, firsts = launches(script + "".join(f"outcome(k, {each})\n" for each in wrong))
    assert firsts == []
    for outcome, words in zip(outcomes, wrong.values(), strict=True):
        assert words in outcome


def test_a_half_and_a_bfloat16_are_told_apart_and_a_struct_takes_no_number(launches):
    outcomes, _ = launches("""
from kiln._arguments import pack
k = client.compile(source("__half a, __nv_bfloat16 b, float2 c")).kernel()
print(json.dumps(b"".join(pack(k._signature, [1, 1.0, b""], [None] * 3, 0)).hex()))
outcome(k, 1.0, 1.0, 1.0)
""")
    assert outcomes[0] == "003c803f" and "the parameter is a struct" in outcomes[1]


def test_a_number_for_a_parameter_of_a_bare_cubin_is_refused(launches):
    outcomes, firsts = launches("""
cubin = client.compile(kiln.Program(source("float x"), options=["-rdc=true"])).binary
k = client.link([cubin]).kernel()
outcome(k, 2.0)
outcome(k, numpy.float32(3))
""")
    assert "numpy.float32(2)" in outcomes[0] and (outcomes[1], firsts) == ("launched", ["3"])


@pytest.mark.compat
@pytest.mark.parametrize("target", ["sm_80", "b200"])
def test_the_kinds_are_stored_with_the_cubin(start, target):
    daemon = start()
    Path("k.cu").write_text('extern "C" __global__ void k(float a, double b, char* c, int2 d) {}')
    if daemon.json("compile", "k.cu", "-t", target, status=None)["results"][0].get("error"):
        pytest.skip("this NVRTC does not have the target")
    daemon.restart()
    (kernel,) = daemon.result("k.cu", "--cache-only", target=target)["artifact"]["kernels"]
    kinds = [parameter["kind"] for parameter in kernel["parameters"]]
    assert kinds == ["FLOATING_POINT", "FLOATING_POINT", "INTEGER", "AGGREGATE"]
