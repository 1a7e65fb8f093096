"""The stand-in headers give the host's types and nvcc's maths: both compile one table of facts."""

import functools
import re
import tempfile
from pathlib import Path

import pytest
from harness import DATA, RELEASE, Release, code_of, run, value_of, write

pytestmark = pytest.mark.skipif(
    not any(RELEASE.folder.glob("nvidia/*/include/**/cuda/std/complex")),
    reason="the wheels of this release lack libcu++",
)

needs_all_types = pytest.mark.skipif(
    RELEASE.version < (12, 8), reason="this release's libcu++ lacks bitset"
)

HEADERS = """array atomic bitset cfloat chrono cinttypes climits cmath complex cstddef cstdint
    cstdlib functional limits optional ratio tuple type_traits utility variant"""
HELPERS = """
struct Empty {};
template <class T, class... Among> struct Position { static constexpr int value = 0; };
template <class T, class First, class... Rest> struct Position<T, First, Rest...> {
  static constexpr int value = std::is_same<T, First>::value ? 1 : 1 + Position<T, Rest...>::value;
};
template <class T> constexpr int kind = Position<std::decay_t<T>, bool, signed char, unsigned char,
    short, unsigned short, int, unsigned, long, unsigned long, long long, unsigned long long,
    float, double>::value;
template <int I, class T> __device__ long long offset() {
  T t;
  return (char*)&std::get<I>(t) - (char*)&t;
}
"""

SIZED = [f"int{kind}{bits}" for kind in ("", "_least", "_fast") for bits in (8, 16, 32, 64)]
INTEGERS = [*SIZED, "intptr", "intmax"]
TYPES = [
    *(f"{sign}{name}_t" for name in INTEGERS for sign in ("", "u")),
    *("std::int64_t", "std::uint_fast16_t", "size_t", "ptrdiff_t", "ssize_t", "std::float_t"),
    *(f"std::chrono::{unit}::rep" for unit in ("nanoseconds", "seconds", "minutes", "hours")),
    "std::chrono::system_clock::rep",
    "decltype(std::milli::den)",
]
CONSTANTS = [
    *(f"{name.upper()}_{end}" for name in (*INTEGERS, "ptrdiff") for end in ("MIN", "MAX")),
    *(f"U{name.upper()}_MAX" for name in INTEGERS),
    *(f"{sign}INT{bits}_C(1)" for bits in (8, 16, 32, 64, "MAX") for sign in ("", "U")),
    *(
        f"{name}_{end}"
        for name in ["CHAR", "SCHAR", "SHRT", "INT", "LONG", "LLONG"]
        for end in ("MIN", "MAX")
    ),
    *(f"{name}_MAX" for name in ["UCHAR", "USHRT", "UINT", "ULONG", "ULLONG", "SIZE", "RAND"]),
    *("FP_NAN", "FP_INFINITE", "FP_ZERO", "FP_SUBNORMAL", "FP_NORMAL", "FP_ILOGB0", "FP_ILOGBNAN"),
    *(f"sizeof PRI{format}" for format in ("d64", "uFAST16", "xPTR", "dMAX", "d32")),
]
LAYOUTS = """complex<float>; complex<double>; tuple<>; tuple<Empty, int>; tuple<char, int, char>;
    tuple<char, char, int>; tuple<double, std::tuple<char, int>, char>; tuple<Empty, Empty, char>;
    pair<char, double>; pair<Empty, int>; array<int, 0>; array<double, 3>; optional<short>;
    optional<std::complex<float>>; variant<char, short>; variant<int, double>; atomic<int>;
    atomic<double>; atomic<int*>; bitset<1>; bitset<33>; bitset<65>; bitset<128>; max_align_t;
    aligned_storage_t<3>; chrono::minutes; chrono::system_clock::time_point; byte;
    reference_wrapper<int>"""
CALLS = [
    *(
        f"{space}{function}({arguments})"
        for space in ("", "std::")
        for function in ("pow", "atan2", "fmax", "fmod", "copysign", "hypot")
        for arguments in ("2.f, 3", "2, 3", "2.f, 3.f", "2.f, 3.", "2., 3", "2.f, 3L")
    ),
    *(f"{space}fma(1.f, 2.f, 3)" for space in ("", "std::")),
    *(
        f"std::{name}({x})"
        for name in ("sqrt", "abs", "isnan", "signbit")
        for x in ("2", "2.f", "2L")
    ),
]
FACTS = [
    *(f"kind<{name}>" for name in TYPES),
    *CONSTANTS,
    *(f"kind<decltype({value})>" for value in (*CONSTANTS, *CALLS, "INFINITY", "M_PI", "FLT_MAX")),
    *(
        f"{measure}(std::{name.strip()})"
        for name in LAYOUTS.split(";")
        for measure in ("sizeof", "alignof")
    ),
    *(f"offset<{i}, std::tuple<char, int, short, char>>()" for i in range(4)),
    "std::is_trivially_move_constructible<std::tuple<int, int>>::value",
    "sizeof(NULL)",
]


def table(facts, before=""):
    includes = "".join(f"#include <{name}>\n" for name in HEADERS.split())
    stores = "".join(f"  *out = (long long)({fact});\n" for fact in facts)
    return f"{before}\n{includes}{HELPERS}__global__ void k(volatile long long* out) {{\n{stores}}}"


def stored_values(ptx):
    """The constants that the kernel stores, in order."""
    registers, values = {}, []
    for name, number, stored in re.findall(
        r"mov\.[ub]64\s+(%\w+), (-?\d+);|st\.volatile\S+\s+\[\S+\], (\S+);", ptx
    ):
        if name:
            registers[name] = number
        else:
            values.append(int(registers.get(stored, stored)))
    return values


def nvccs_ptx(source):
    (nvcc,) = Release("13.0").folder.glob("nvidia/*/bin/nvcc")
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "k.cu"), source)
        run(
            nvcc,
            "-ptx",
            "-arch=sm_80",
            "-std=c++17",
            "--expt-relaxed-constexpr",
            "k.cu",
            cwd=folder,
        )
        return Path(folder, "k.ptx").read_text()


@functools.cache
def nvccs_facts():
    return dict(zip(FACTS, stored_values(nvccs_ptx(table(FACTS))), strict=True))


def kilns_ptx(daemon, source):
    result = daemon.compile(source, "compute_80", program={"options": ["-std=c++17"]})
    assert code_of(result) is None, (result.error, result.diagnostics)
    return result.artifact.binary.decode()


@needs_all_types
@pytest.mark.compat
@pytest.mark.parametrize("before", ["", "#include <cuda/std/atomic>\n#include <cuda_pipeline.h>"])
def test_every_fact_is_nvccs(daemon, before):
    values = stored_values(kilns_ptx(daemon, table(FACTS, before)))
    assert dict(zip(FACTS, values, strict=True)) == nvccs_facts()


@pytest.mark.compat
@pytest.mark.parametrize("order", [1, -1])
def test_nvidias_headers_share_the_types_in_either_order(daemon, order):
    headers = ["stdint.h", "cuda_awbarrier.h", "cub/warp/warp_reduce.cuh"][::order]
    source = "".join(f"#include <{name}>\n" for name in headers)
    source += """template <class T> constexpr int is_long = cuda::std::is_same<T, long>::value;
    __constant__ int value = is_long<int64_t> + is_long<cuda::std::int_fast32_t>;
    __global__ void k(uint64_t* barrier) { __mbarrier_init(barrier, 1); }"""
    # Before 12.5, CUB includes a header that has host code.
    options = ["-default-device"] if RELEASE.version < (12, 5) else []
    assert value_of(daemon.compile(source, program={"options": options})) == 2


def test_a_program_with_no_stand_in_keeps_nvrtcs_own_types(daemon):
    source = "#include <cuda/std/cstdint>\ntypedef long long int64_t;"
    assert value_of(daemon.compile(f"{source}\n__constant__ int value = sizeof pow(2.f, 3);")) == 4


def test_a_power_of_an_int_is_that_of_a_double(daemon):
    def code(exponent):
        kernel = f"__global__ void k(double* x, int n) {{ *x = pow(*x, {exponent}); }}"
        source = f"#include <math.h>\n{kernel}"
        return sorted(re.findall(r"^\s+([a-z]+\.[\w.]*f64)", kilns_ptx(daemon, source), re.M))

    assert code("n") == code("double(n)") != []


@needs_all_types
@pytest.mark.compat
def test_the_types_with_the_hosts_layout_work(daemon):
    source = (DATA / "standard_types.cu").read_text()
    result = daemon.compile(source)
    # In CUDA 13.3 and 13.4, NVIDIA's own headers use deprecated types and inexact constants.
    of_nvidia = re.compile(r"declared deprecated|cannot be represented exactly")
    warnings = [each for each in result.diagnostics if not of_nvidia.search(each.message)]
    assert (code_of(result), warnings) == (None, [])


def test_an_atomic_whose_layout_would_differ_is_an_error(daemon):
    source = "#include <atomic>\nstruct Flags { std::atomic<bool> done; char other; };"
    error = daemon.compile(source).error
    assert error.line == 2 and "the host's layout" in error.message
