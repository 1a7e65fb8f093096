"""Precompiled headers may change how long a compile takes, and nothing else."""

import os
import re
from pathlib import Path

import pytest
from harness import RELEASE, Daemon, numbered, request, slow, wait_until, write

pytestmark = [
    pytest.mark.compat,
    pytest.mark.skipif(RELEASE.version < (12, 8), reason="NVRTC has PCHs since 12.8"),
]
# Many files, and quick on every release: <cuda/std/limits> takes 0.2 s on 13.0 and 1.7 s on 13.5.
HEAVY = "#include <cuda/std/cstdint>\n#include <cuda_fp8.h>\n"


@pytest.fixture(scope="module")
def plain():
    with Daemon("--pch-size", 0) as daemon:
        yield daemon


class Pair:
    """Sends each compile to a daemon with precompiled headers and to one without."""

    def __init__(self, fast, plain):
        self.fast, self.plain, self.count = fast, plain, 0

    def _write_new_source(self, prefix, body):
        self.count += 1
        write("k.cu", f"{prefix}\n{body}\n__constant__ int number = {self.count};\n")

    def compile(self, prefix, body, *flags):
        """Returns whether a PCH was used."""
        self._write_new_source(prefix, body)
        before = self.fast.stats().pch_uses
        fast, plain = (
            daemon.result("k.cu", *flags, "-o", name, status=None)
            for daemon, name in ((self.fast, "fast.bin"), (self.plain, "plain.bin"))
        )
        for result in (fast, plain):
            del result["origin"]
            result.get("artifact", {}).pop("compile_seconds", None)
        self.fast.wait_for_pch_builds()
        # The id stands for the key and for the whole manifest.
        assert fast == plain
        if "artifact" in fast:
            assert Path("fast.bin").read_bytes() == Path("plain.bin").read_bytes()
        return self.fast.stats().pch_uses > before

    def why_none(self, *flags):
        """Of the last compile."""
        explained = self.fast.json("explain", "k.cu", "-t", "sm_80", *flags)
        return explained["explanations"][0]["no_pch_reason"]

    def learn(self, prefix, flags=lambda n: (), body=""):
        built = self.fast.stats().pch_builds
        # The first compile of a prefix can use no PCH of it, so there is nothing to compare.
        self._write_new_source(prefix, body)
        self.fast.result("k.cu", *flags(1), status=None)
        self.fast.wait_for_pch_builds()
        self.compile(prefix, body, *flags(2))
        assert self.fast.stats().pch_builds > built


@pytest.fixture
def pair(start, plain):
    return Pair(start(), plain)


def test_results_and_warnings_are_identical_and_errors_too(pair):
    prefix = "// a comment\n#include <cub/block/block_reduce.cuh>\n#include <cuda_fp16.h>"
    pair.learn(prefix)
    body = """namespace { __device__ int hidden; }
      template <int N> __global__ void k(float* p) {
        int unused;
        assert(p);
        __shared__ typename cub::BlockReduce<float, N>::TempStorage storage;
        *p = cub::BlockReduce<float, N>(storage).Sum(*p + hidden++) + __LINE__;
      }"""
    assert pair.compile("\n\n/* moved */\n" + prefix, body, "--name", "k<64>")
    assert pair.compile(prefix + "\n#include <cuda_bf16.h>", body, "--name", "k<128>")
    pair.compile(prefix, "oops")


def test_an_edited_header_is_never_served_from_an_old_pch(pair):
    prefix, body = HEAVY + '#include "a.h"', "__constant__ int value = VALUE;"
    write("a.h", "constexpr int VALUE = 1;")
    pair.learn(prefix)
    assert pair.compile(prefix, body)
    write("a.h", "constexpr int VALUE = 2;")
    result = pair.fast.result("k.cu")
    assert (result["origin"], result["artifact"]["constants"]["value"]) == ("COMPILED", "2")


@pytest.mark.parametrize("mode", [(), ("--emit", "ptx"), ("--option=-rdc=true",), ("--option=-w",)])
def test_a_sweep_shares_one_pch(pair, mode):
    body = "__global__ void k(int* p) { int unused; *p = TILE * STAGES + __LINE__; }"
    pair.learn(HEAVY, lambda n: (f"-DTILE={n}", "-DSTAGES=1", *mode), body)
    assert all(pair.compile(HEAVY, body, f"-DTILE={n}", f"-DSTAGES={n}", *mode) for n in (3, 4))
    assert pair.fast.stats().pch_builds == 1


@pytest.mark.parametrize(
    "header",
    [
        "constexpr int SEEN = TILE;",
        "#if TILE > 2\nconstexpr int SEEN = 1;\n#else\nconstexpr int SEEN = 0;\n#endif",
        "#define S(x) #x\n#define T(x) S(x)\nconstexpr int SEEN = T(TILE)[0];",
        "#define J(a, b) a##b\nconstexpr int SEEN = J(TI, LE);",
        "#undef TILE\n#define TILE 9\n#define SEEN TILE",
        "#pragma nv_diagnostic push\n#pragma nv_diag_suppress 55\n"
        "constexpr int SEEN = TILE + 1;\n#pragma nv_diagnostic pop",
        "#pragma nv_diag_suppress 55\n"
        "#define S(x) #x\n#define T(x) S(x)\nconstexpr int SEEN = T(TILE)[0];",
        "#pragma nv_diagnostic push\n#pragma nv_diag_suppress 55\n#define S(x) #x\n"
        "#define T(x) S(x)\nconstexpr int SEEN = T(TILE)[0];\n#pragma nv_diagnostic pop",
    ],
    ids=["used", "tested", "text", "pasted", "redefined", "silenced", "silenced text", "pushed"],
)
def test_a_macro_that_the_headers_see_keeps_its_value(pair, header):
    write("a.h", header)
    prefix, body = HEAVY + '#include "a.h"', "__constant__ int value = SEEN;"
    for tile in (1, 2, 3, 4):
        pair.compile(prefix, body, f"-DTILE={tile}", "--option=-w")
    # The first header alone may be precompiled, but the one that sees the macro must not be.
    assert "use a macro whose value differs" in pair.fast.log()
    assert pair.compile(prefix, body, "-DTILE=5", "--option=-w")


@pytest.mark.parametrize(
    ("header", "body", "why_none"),
    [
        ("#pragma nv_diag_suppress 177", "__global__ void k() { int unused; }", ""),
        ("#pragma nv_diag_error 177", "__global__ void k() { int unused; }", "fails"),
        ("#pragma pack(1)", "struct S { char c; int i; }; __constant__ int value = sizeof(S);", ""),
        ("#define TWICE 1", "#define TWICE 2", "speaks of a macro"),
        (
            "#pragma once\n#ifdef A\n#define B\n#endif\n#define A",
            '#include "sub/../a.h"\n#ifdef B\n__device__ int b;\n#endif',
            "another path",
        ),
        (
            "struct A {}; template <class T> __device__ int cost(T) { return 1; }\n"
            "template <class T> __device__ int f(T t) { assert(threadIdx.x); return cost(t); }\n"
            "__device__ inline int h() { return f(A{}); }",
            "__device__ int cost(A) { return 2; } __global__ void k(int* p) { *p = h(); }",
            "",
        ),
    ],
    ids=["suppressed", "promoted", "packed", "redefined", "aliased", "overloaded"],
)
def test_what_a_header_leaves_behind_is_kept(pair, header, body, why_none):
    write("a.h", header)
    write("sub/x", "")
    prefix = HEAVY + '#include "a.h"\nstatic_assert(true, "");'
    pair.learn(prefix)
    assert pair.compile(prefix, body) == (not why_none)
    assert why_none in pair.why_none()


def test_the_first_heavy_compile_leaves_one_for_the_second(pair):
    assert [pair.compile(HEAVY, "", f"-DTILE={n}") for n in (1, 2)] == [False, True]


def test_none_is_built_beside_a_compile_that_has_the_only_core(start):
    daemon = start(prefix=("taskset", "-c", str(min(os.sched_getaffinity(0)))))
    daemon.compile(HEAVY)
    assert "building a precompiled" not in daemon.log()


def test_the_warnings_of_its_includes_are_given_again(pair):
    write("a.h", HEAVY + "__device__ void f() { int unused; }")
    pair.learn('#include "a.h"')
    for body in ("", "__device__ void g() { int idle; }"):
        assert pair.compile('#include "a.h"', body)
        assert '"unused"' in str(pair.fast.result("k.cu")["diagnostics"])


def test_includes_that_follow_declarations_see_them(pair):
    write("a.h", HEAVY + "__constant__ int value = sizeof(Real) + twice(1);")
    for real in ("float", "double"):
        prefix = f"typedef {real} Real;\n__device__ constexpr int twice(int n) {{ return n * 2; }}"
        prefix = prefix.replace("__device__ constexpr", "template <int = 0> __device__ constexpr")
        pair.learn(prefix + '\n#include "a.h"')
        assert pair.compile(prefix + '\n#include "a.h"', "__device__ int line = __LINE__;")


def test_type_aliases_share_one_among_sources_of_any_name(start):
    daemon = start()
    for number in range(3):
        source = f"typedef float X;\nusing Y = X*;\n{HEAVY}{numbered(number)}"
        daemon.compile(source, program={"name": f"{number}.cu"})
        daemon.wait_for_pch_builds()
    assert re.findall(r"compiled .* pch=(.*)", daemon.log())[-1] == "yes"


def test_explain_says_why_there_is_none(pair):
    assert not pair.compile("", "")
    assert "come again" in pair.why_none()
    assert "-lineinfo" in pair.why_none("--option=-lineinfo")
    for _ in range(3):
        pair.compile("constexpr int N = 1;\n" + HEAVY, "")
    assert "would hide a warning" in pair.why_none()
    assert "no PCH" in pair.fast.cli("explain", "k.cu", "-t", "sm_80").stdout


def test_a_condition_among_the_includes_keeps_its_line_number(pair):
    prefix = (
        '#define HERE __LINE__\n#if HERE > 8\n#include "far.h"\n#else\n#include "near.h"\n#endif'
    )
    for value, name in enumerate(("near.h", "far.h")):
        write(name, f"{HEAVY}constexpr int VALUE = {value};")
    body = "__constant__ int value = VALUE;"
    for gap in ("", "\n" * 10):
        pair.learn(gap + prefix, body=body)
        assert pair.compile(gap + prefix, body)


def test_a_source_with_no_includes_has_one_too(pair):
    write("first.h", "constexpr int FIRST = 1;")
    body = "__constant__ int value = FIRST + TILE;"
    flags = ("--option=-include=first.h",)
    pair.learn("", lambda n: (f"-DTILE={n}", *flags), body)
    assert pair.compile("", body, "-DTILE=3", *flags)
    write("first.h", "constexpr int FIRST = 2;")
    pair.compile("", body, "-DTILE=3", *flags)


def test_one_worker_tells_its_pchs_apart(start):
    daemon = start("--workers", 1)
    sources = [f"#define VALUE {value}\n{HEAVY}" for value in (1, 2)]
    for built, source in enumerate(sources, 1):
        for number in range(2):
            daemon.compile(f"{source}// {number}")
        wait_until(lambda built=built: daemon.stats().pch_builds == built)
    uses = daemon.stats().pch_uses
    for number, which in enumerate((0, 0, 1, 1, 0, 1, 1, 0)):
        body = f"__constant__ int value = VALUE * 100 + {number};"
        constants = daemon.compile(sources[which] + body).artifact.constants
        assert constants["value"] == (which + 1) * 100 + number
    assert daemon.stats().pch_uses == uses + 8


def test_the_clock_goes_on_after_a_pch_is_built(pair):
    pair.learn("")
    write("k.cu", "__constant__ int value = __TIME__[7];")
    seconds = set()

    def ticked():
        seconds.add(pair.fast.result("k.cu")["artifact"]["constants"]["value"])
        return len(seconds) > 1

    wait_until(ticked, 10)
    assert pair.fast.stats().pch_uses >= 2


def test_the_byte_cap_holds(start, plain):
    pair = Pair(start("--pch-size", "1M"), plain)
    pair.learn(HEAVY)
    assert not pair.compile(HEAVY, "")
    assert pair.fast.stats().pch_bytes == 0


def test_a_value_that_source_text_would_read_otherwise_stays_an_option(pair):
    body = "constexpr char text[] = TEXT; __constant__ int value = sizeof text;"
    pair.learn("", lambda n: (f"-DTEXT={{{n}}}", "--option=-std=c++14"), body)
    assert not pair.compile("", body, '-DTEXT="what??!"', "--option=-std=c++14")


def test_one_that_does_not_pay_is_dropped(pair):
    pair.learn(HEAVY)
    assert pair.fast.stats().pch_bytes > 0
    wait_until(lambda: not pair.compile(HEAVY, "oops") and pair.fast.stats().pch_bytes == 0)


def test_one_that_was_dropped_is_tried_again_much_later(start):
    daemon = start()
    for number in range(2):
        daemon.compile(numbered(number))
    wait_until(lambda: daemon.stats().pch_builds)
    for number in range(3):
        daemon.compile(f"oops {number}")
    for number in range(2, 110):
        assert number > 100 or daemon.stats().pch_bytes == 0
        daemon.compile(numbered(number))
    wait_until(lambda: daemon.stats().pch_builds == 2)


def test_an_idle_worker_gives_back_its_heap_and_then_compiles_the_same(pair):
    def workers_memory():
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in pair.fast.workers()]
        return sum(int(text.split("RssAnon:")[1].split()[0]) << 10 for text in statuses)

    pair.learn(HEAVY)
    # Not the pair, whose plain compile may take longer than a worker waits.
    pair.fast.result(write("k.cu", f"{HEAVY}\n__global__ void k() {{}}"))
    busy = workers_memory()
    wait_until(lambda: workers_memory() < busy - pair.fast.stats().pch_bytes / 2, seconds=20)
    assert pair.compile(HEAVY, "__global__ void k() {}")


def test_compiles_that_begin_together_build_one(start):
    daemon = start("--workers", 2)
    first = daemon.stub.Compile.future(request(HEAVY + slow(0).replace("B17\n_", "B17 B17 B17\n_")))
    wait_until(lambda: "building a precompiled" in daemon.log() or first.done())
    daemon.compile(HEAVY + slow(1).replace("B17\n_", "B17 B17 B17\n_"))
    first.result()
    daemon.wait_for_pch_builds()
    assert daemon.stats().pch_builds == 1
