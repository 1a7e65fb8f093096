"""The standard headers that Kiln supplies."""

import pytest
from harness import DATA, RELEASE, code_of, value_of, write

CORPUS = DATA / "standard_library.cu"
DIALECTS = ["c++03", "c++11", "c++14", "c++17", "c++20"]


needs_libcudacxx = pytest.mark.skipif(
    not any(RELEASE.folder.glob("nvidia/*/include/**/cuda/std/complex")),
    reason="the wheels of this release lack libcu++",
)


def using(expression, before):
    return f"{before}\n__global__ void k(float* out, size_t n) {{ *out = float({expression}); }}\n"


@pytest.mark.compat
@pytest.mark.parametrize("dialect", DIALECTS)
def test_kiln_compiles_the_corpus(daemon, dialect):
    result = daemon.compile(CORPUS.read_text(), program={"options": [f"-std={dialect}"]})
    assert code_of(result) is None, result.error
    assert [each for each in result.diagnostics if each.file.startswith("<kiln>")] == []


@pytest.mark.compat
@pytest.mark.parametrize(
    ("headers", "expression"),
    [
        ("algorithm cstdint", "std::min(n, uint64_t(1)) + std::max(int64_t(1), 2L)"),
        ("cmath complex", "std::abs(std::exp(std::complex<float>(*out, 1))) + std::abs(*out)"),
        (
            "complex cmath",
            "std::pow(std::complex<float>(*out, 1), 2.0f).real() + std::pow(*out, 2)",
        ),
        ("cmath cuda/std/cmath", "std::sqrt(*out) + cuda::std::sqrt(*out) + sqrt(*out)"),
        ("cmath", "std::isnormal(*out) + std::isless(*out, 1) + std::hypot(*out, *out, *out)"),
    ],
)
@needs_libcudacxx
def test_they_go_with_libcudacxx(daemon, headers, expression):
    includes = "".join(f"#include <{name}>\n" for name in headers.split())
    result = daemon.compile(using(expression, includes))
    assert code_of(result) is None, result.error


@pytest.mark.parametrize(
    ("header", "expression", "needed"),
    [
        ("cmath", "cuda::std::sqrt(*out)", "cuda/std/cmath"),
        ("cstdlib", "std::div(int(n), 3).quot", "cuda/std/cstdlib"),
        ("utility", "sizeof(std::tuple<int>)", "tuple"),
    ],
)
def test_what_a_header_does_not_have_gets_the_header_that_does(daemon, header, expression, needed):
    source = using(expression, f"#include <{header}>")
    (fix,) = daemon.compile(source).error.fixes
    added = fix.message.removeprefix("add ")
    assert added in (f"#include <{needed}>", "#include <cuda/std/cmath>")
    assert code_of(daemon.compile(f"{added}\n{source}")) is None


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("#include <math.h>\ntypedef unsigned long long ulong;", "ulong"),
        ("typedef long long int64_t;\n#include <stdint.h>", "int64_t"),
        ("#include <math.h>\nconstexpr float M_PIf = 3.14159265f;", "M_PIf"),
        ("#include <stdio.h>\nenum Token { EOF };", "EOF"),
    ],
)
def test_a_name_that_the_standard_headers_have_gets_a_fix(daemon, source, name):
    (fix,) = daemon.compile(source).error.fixes
    assert fix.message.startswith(f"remove your own {name}, or rename it")


def test_a_program_that_is_compiled_again_is_cached_explained_and_linked(daemon):
    # Once for the host's header, once for libcu++'s integer types, and once for pow(float, int).
    before = "#include <iostream>\n#include <cuda/std/cstdint>\n#include <cmath>"
    write("k.cu", using("pow(*out, 2)", before))
    first = daemon.result("k.cu")
    assert daemon.result("k.cu", "--cache-only")["artifact"]["id"] == first["artifact"]["id"]
    (explained,) = daemon.json("explain", "k.cu", "-t", "sm_80")["explanations"]
    assert explained["artifact_id"] == first["artifact"]["id"]
    daemon.cli("link", "k.cu", "-t", "sm_80")


@pytest.mark.parametrize("call", ["exp(h)", "fmax(h, h)", "pow(h, h)"])
def test_a_function_of_halves_gives_a_half(daemon, call):
    source = "#include <cuda_fp16.h>\n#include <cmath>\nextern __device__ __half h;\n"
    assert value_of(daemon.compile(f"{source}__constant__ int value = sizeof std::{call};")) == 2


def test_a_half_can_be_classified(daemon):
    source = using("std::isnan(__half(*out))", "#include <cmath>\n#include <cuda_fp16.h>")
    assert code_of(daemon.compile(source)) is None


@pytest.mark.parametrize(("target", "kind"), [("sm_90", "CUBIN"), ("compute_90", "PTX")])
@pytest.mark.parametrize("before", ["", "#include <iostream>"])
def test_the_target_stays_as_given_whichever_headers_serve(daemon, before, target, kind):
    result = daemon.result(write("k.cu", using("n", before)), target=target)
    (explained,) = daemon.json("explain", "k.cu", "-t", target)["explanations"]
    assert result["target"] == result["artifact"]["target"] == explained["target"] == "sm_90"
    assert result["artifact"]["kind"] == kind
    assert explained["artifact_id"] == result["artifact"]["id"]


def test_a_mistake_keeps_its_error_and_counts_once(start):
    daemon = start()
    for _ in range(2):
        error = daemon.compile(using("1 +", "#include <cmath>")).error
        assert (error.line, error.message) == (2, "expected an expression")
    stats = daemon.stats()
    assert (stats.failed_compiles, stats.hits, stats.trials) == (1, 1, 0)


def test_a_type_that_libcudacxx_has_too_gets_a_fix(daemon):
    source = using("sizeof(tuple<int>)", "#include <tuple>\nusing namespace std;")
    assert "write std:: before it" in daemon.compile(source).error.fixes[0].message


def test_a_function_that_libcudacxx_has_too_gets_a_fix(daemon):
    before = "#include <cmath>\n#include <cuda/std/cmath>\nusing namespace std;"
    assert "write std:: or ::" in daemon.compile(using("sqrt(*out)", before)).error.fixes[0].message


def test_a_header_that_only_mentions_the_hosts_compiles_and_is_cached(daemon):
    write("lib.h", "#include <iostream>\n#include <vector>\n__device__ int one() { return 1; }")
    write("k.cu", using("one()", '#include "lib.h"'))
    first = daemon.result("k.cu")
    assert "<iostream>" in first["diagnostics"][0]["message"]
    assert daemon.result("k.cu")["origin"] == "MEMORY"
    (explained,) = daemon.json("explain", "k.cu", "-t", "sm_80")["explanations"]
    assert explained["artifact_id"] == first["artifact"]["id"]
    daemon.cli("link", "k.cu", "-t", "sm_80")


def test_they_are_not_promised_to_a_program_that_asks(daemon):
    assert code_of(daemon.compile("#if __has_include(<vector>)\n#error\n#endif")) is None


@pytest.mark.compat
@needs_libcudacxx
def test_what_nvcc_promotes_is_promoted_and_no_macro_clashes(daemon):
    source = """#include <cmath>
    #include <complex>
    struct Half { __device__ operator float() const { return 1; } };
    template <> struct std::numeric_limits<Half> { static constexpr int digits = 11; };
    static_assert(sizeof(std::pow(1.f, 2)) == 8 && sizeof(std::pow(1.f, 2.f)) == 4, "");
    __global__ void k(float* p) { *p = INFINITY + NAN + std::pow(Half(), 2.f) + M_PIf; }"""
    result = daemon.compile(source)
    assert code_of(result) is None, result.error
    # Earlier releases of libcu++ give NAN a value that does not compile, so Kiln's must differ.
    assert RELEASE.version < (12, 9) or "redefinition" not in str(result.diagnostics)
