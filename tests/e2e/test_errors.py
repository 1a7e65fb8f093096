"""A failed compile names its cause, and a fix that works."""

import pytest
from harness import EMPTY_KERNEL, code_of, proto, request, write


def kernel(body, before=""):
    return f"{before}\n__global__ void k(float* p) {{\n  {body}\n}}\n"


def failure(daemon, source, *options, target="sm_90", **fields):
    result = daemon.compile(source, target, {"name": "k.cu", "options": options}, **fields)
    assert code_of(result) is not None
    return result.error if result.HasField("error") else result.verdicts[0].error


def fixes(error):
    return " ".join(fix.message for fix in error.fixes)


def compiles(daemon, source, *options, target="sm_90"):
    return code_of(daemon.compile(source, target, {"options": options})) is None


MAIN = kernel("") + "int main() {\n  float* p;\n  cudaMalloc(&p, 4);\n}\n"
CHILD = "__global__ void child(float*) {}"
SHUFFLE = 'asm volatile("shfl.down.b32 %0, %0, 1, 31;" : "+f"(*p));'
CONSTANTS = "__constant__ float t[16384], u[6];"
LARGE_PARAMETER = "struct B { char c[40000]; };\n__global__ void k(B b, char* p) { *p = b.c[*p]; }"
BLEND = "namespace ns { __device__ float blend(float, int); }"


@pytest.mark.parametrize(
    ("source", "said", "advised"),
    [
        (kernel("*p = __ballot(*p > 0);"), "without .sync", "__ballot_sync"),
        (kernel(SHUFFLE), "without .sync", "shfl.sync"),
        (kernel("*p = __shfl_down(*p, 1);"), "__shfl_down", "__shfl_down_sync"),
        ("texture<float, 2> t;", "texture", "texture object"),
        (kernel("*p = INFINITY;"), "INFINITY", "#include <math.h>"),
        (kernel("uint i = 1; p[i] = 0;"), "uint", "#include <sys/types.h>"),
        (kernel("uint32_t i = 1; p[i] = INFINITY;"), "uint32_t", "#include <stdint.h>"),
        (kernel("*p = half(*p);"), "half", "#include <cuda_fp16.h>"),
        (kernel("cudaGridDependencySynchronize();"), "cudaGrid", "cuda_device_runtime_api.h"),
        (kernel("", "#include <cub/cub.cuh>"), "device-wide", "cub/block/"),
        (kernel("*p = sizeof(CUtensorMap);", "#include <cuda.h>"), "host code", "-default-device"),
        (
            kernel("*p = f(*p);", "constexpr float f(float x) { return x; }"),
            "host",
            "-default-device",
        ),
        (MAIN, "main is host code", "#ifndef __CUDACC_RTC__"),
        (kernel("child<<<1, 32>>>(p);", CHILD), "runtime APIs", "-rdc=true"),
        (kernel("*p = ns::blend(*p, 1);", BLEND), "ns::blend(float, int)", "link"),
        (kernel("*p =\u00a01;"), "no-break space", "ASCII"),
        (kernel("*p = *p \u2013 1;"), "en dash", "ASCII"),
        (kernel("*p = t[int(*p)] + u[int(*p)];", CONSTANTS), "65,560 B", "__device__ array"),
        (LARGE_PARAMETER, "40,008 B", "pointer"),
        (kernel("std::vector<int> v;", "#include <vector>"), "std::vector", "cuda/std"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_the_cause_is_named_with_a_fix_on_one_screen(daemon, source, said, advised):
    error = failure(daemon, source)
    assert said in error.message and advised in fixes(error), error
    assert error.file in ("", "k.cu")
    assert ("-default-device" in str(error)) == (advised == "-default-device")
    printed = daemon.cli("compile", write("k.cu", source), "-t", "sm_90", status=1).stderr
    assert printed.startswith("error[") and len(printed.splitlines()) <= 24


def test_a_space_that_overflows_has_decimal_figures(daemon):
    error = failure(daemon, kernel("*p = t[int(*p)] + u[int(*p)];", CONSTANTS))
    assert (error.required, error.limit) == (65560, 65536)
    error = failure(daemon, LARGE_PARAMETER)
    assert (error.required, error.limit) == (40008, 32764)


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (kernel("*p = f(*p);", "constexpr float f(float x) { return x; }"), []),
        ("#include <cuda/std/cstddef>", ["--option=-std=c++14"]),
        ("#ifdef __OPTIMIZE__\n#endif", ["--option=-O3"]),
    ],
    ids=["-default-device", "-std", "-U"],
)
def test_an_option_that_a_fix_names_can_be_pasted_into_the_command(daemon, source, flags):
    error = daemon.result(write("k.cu", source), *flags, status=1)["error"]
    advised = error["fixes"][0]["message"].split()[-1]
    assert "artifact" in daemon.result("k.cu", *flags, advised)


def test_the_hosts_c_library_is_named_as_what_to_remove(daemon):
    write("k.cu", kernel("*p = sqrtf(*p);", "#include <math.h>"))
    error = daemon.result("k.cu", "-I/usr/include", status=1)["error"]
    assert [fix["message"].split(":")[0] for fix in error["fixes"]] == ["remove -I/usr/include"]


@pytest.mark.parametrize(
    ("option", "source"),
    [
        ("-DT=float", "__global__ void k(T* p) {}"),
        ("-Dwidth=64", kernel("*p = width;")),
        ("-Dsize=1024", kernel("*p = size;")),
        (
            "-DBLOCK_THREADS=128",
            kernel("*p = BLOCK_THREADS;", "#include <cub/block/block_reduce.cuh>"),
        ),
    ],
)
def test_a_macro_that_breaks_a_header_is_named(daemon, option, source):
    error = failure(daemon, source, "-DOTHER=1", option)
    assert list(error.names) == [option[2:].split("=")[0]]
    assert "rename" in fixes(error) and "after the includes" in fixes(error)


def test_a_macro_that_breaks_the_callers_own_template_is_named(daemon):
    error = failure(daemon, "template <int TILE> __global__ void k() {}", "-DTILE=4")
    assert list(error.names) == ["TILE"] and fixes(error) == "rename the macro"


BF16 = """nvcuda::wmma::fragment<nvcuda::wmma::matrix_a, 16, 16, 16, __nv_bfloat16,
  nvcuda::wmma::row_major> a;"""
FP4 = 'asm volatile("{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, %0, %0; }" :: "f"(*p));'
REDUCE = kernel("*p = __reduce_add_sync(~0u, 1u);")


@pytest.mark.parametrize(
    ("source", "target", "first"),
    [
        (kernel(BF16, "#include <mma.h>\n#include <cuda_bf16.h>"), "t4", "sm_80"),
        (REDUCE, "t4", "sm_80"),
        (
            kernel("cooperative_groups::this_cluster().sync();", "#include <cooperative_groups.h>"),
            "sm_89",
            "sm_90",
        ),
        (kernel(FP4), "sm_100", "sm_100a"),
    ],
    ids=["bf16", "reduce", "cluster", "fp4"],
)
def test_what_a_target_lacks_comes_with_targets_that_compile_it(daemon, source, target, first):
    error = failure(daemon, source, target=target)
    assert (error.code, error.fits_on[0]) == (proto().UNSUPPORTED_FEATURE, first), error
    assert all(compiles(daemon, source, target=other) for other in error.fits_on)


def test_trials_are_counted_apart_cached_and_left_out_of_batches(start):
    daemon = start()
    for _ in range(2):
        assert failure(daemon, REDUCE, target="t4").fits_on
        stats = daemon.stats()
        assert (stats.compiles, stats.failed_compiles, stats.trials) == (0, 1, 2)
    asked = request(REDUCE + "// another", "t4")
    asked.targets.append("a100")
    (item,) = daemon.stub.CompileBatch(proto().BatchRequest(items=[{"id": "", "request": asked}]))
    assert list(item.response.results[0].error.fits_on) == ["sm_80"]
    assert daemon.stats().trials == 2
    assert not failure(start("--trial-time", "0"), REDUCE, target="t4").fixes


def test_a_search_that_ran_out_of_time_says_so(daemon, start):
    def says_so(daemon):
        printed = daemon.cli("compile", write("k.cu", REDUCE), "-t", "t4", status=1).stderr
        return "cut short" in printed and "--trial-time" in printed

    assert says_so(start("--trial-time", "1ms")) and not says_so(daemon)


@pytest.mark.parametrize(
    ("launch", "limit", "advised"),
    [
        ("--smem @need", 232448, "change the kernel to need at most 232,448 B"),
        ("--grid 1x70000", 65535, "move this axis of the work to grid.x"),
        ("--block 4096", 1024, "give each thread more of the work"),
        ("--block 64x64", 1024, "give each thread more of the work"),
        ("--grid 32 --cluster 32", 16, "change the kernel to share its work"),
        ("--grid 9000 --block 1024 --cooperative", 264, "each of which loops over its share"),
    ],
)
def test_a_launchs_fix_keeps_all_of_the_work_and_names_the_kernel(daemon, launch, limit, advised):
    write("k.cu", 'extern "C" __constant__ const int need = 300000;\n__global__ void tile() {}')
    error = daemon.result("k.cu", *launch.split(), target="h100", status=1)["verdicts"][0]["error"]
    assert "tile" in error["message"] and advised in error["fixes"][0]["message"]
    assert int(error["fixes"][0]["value"]) == limit


@pytest.mark.parametrize("body", ["*p = typo;", "#if __CUDA_ARCH__ < 800\n*p = typo;\n#endif"])
def test_a_plain_mistake_gets_no_advice(daemon, body):
    error = failure(daemon, kernel(body), target="t4")
    assert (error.code, list(error.fixes)) == (proto().COMPILE_FAILED, [])


def test_an_error_within_a_library_leads_with_the_callers_line(daemon):
    source = kernel("cuda::std::min(S{}, S{});", "#include <cuda/std/__algorithm_>\nstruct S {};")
    error = failure(daemon, source)
    assert (error.file, error.line) == ("k.cu", 4)


def test_so_does_one_within_a_template_from_an_include_folder(daemon):
    template = '\ntemplate <int N> __device__ void f() { static_assert(N > 1, "too few"); }'
    write("library/f.h", template)
    write("k.cu", kernel("f<1>();", '#include "f.h"'))
    error = daemon.result("k.cu", "-Ilibrary", status=1)["error"]
    assert (error["file"], error["line"], error["message"]) == ("k.cu", 3, "too few (f.h:2)")
    write("f.h", template)
    assert daemon.result("k.cu", "-Ilibrary", status=1)["error"]["file"] == "f.h"


def test_a_type_in_a_name_expression_gets_its_header(daemon):
    source = "template <class T> __global__ void k(T* p) {}"
    for name, advised in (("k<half>", "add #include <cuda_fp16.h>"), ("k<hlaf>", "check the")):
        error = daemon.compile(source, program={"name_expressions": [name]}).error
        assert error.code == proto().KERNEL_NOT_FOUND and fixes(error).startswith(advised)


def test_an_assertion_with_no_text_still_has_a_message(daemon):
    assert "static assertion failed" in failure(daemon, 'static_assert(false, "");').message


def test_a_flag_shows_the_whole_log(daemon):
    write("k.cu", kernel("\n".join(f"*p = missing{n};" for n in range(40))))
    brief = daemon.cli("compile", "k.cu", "-t", "a100", status=1).stderr
    assert "missing0" in brief and "missing39" not in brief and "--full-log shows 36" in brief
    assert "missing39" in daemon.cli("compile", "k.cu", "-t", "a100", "--full-log", status=1).stderr


GUARDED = (
    EMPTY_KERNEL + "#if __CUDA_ARCH__ >= 890\n__global__ void cast_f8(int* p) { *p = 1; }\n#endif"
)


@pytest.mark.parametrize(
    ("source", "name", "advised"),
    [
        (GUARDED, "cast_f8", "an #if on __CUDA_ARCH__"),
        ("__global__ void forward() {}", "foward", "did you mean 'forward'?"),
        ("template <int N> __global__ void tiled() {}", "tiled", "a template"),
        ("template <int N> __global__ void tiled() {}", "tiled<4>", "a template"),
        ("template <int N> __global__ void tiled() {}", "other", ""),
        ("", "k", ""),
    ],
)
def test_a_missing_kernel_gets_only_advice_that_can_apply(daemon, source, name, advised):
    error = failure(daemon, source, target="a10", launches=[{"kernel": name}])
    assert [fix.message[: len(advised)] for fix in error.fixes] == [advised] * bool(advised)
    assert list(error.fits_if_compiled_for[:1]) == ["sm_89"] * (source == GUARDED)


def test_an_ambiguous_name_lists_the_kernels_that_match(daemon):
    source = "".join(f"__global__ void other{n}() {{}}\n" for n in range(30))
    source += "template <int N> __global__ void k() {}"
    program = {"name_expressions": ["k<1>", "k<2>"]}
    (verdict,) = daemon.compile(source, program=program, launches=[{"kernel": "k"}]).verdicts
    assert sorted(verdict.error.names) == ["k<1>", "k<2>"] and "other" not in verdict.error.message


def test_an_attribute_that_overrides_the_register_flag_is_named(daemon):
    source = """__global__ void __maxnreg__(200) k(float* p, int n) {
      float a[110];
      for (int i = 0; i < 110; ++i) a[i] = p[i * 32];
      for (int r = 0; r < n; ++r) for (int i = 0; i < 110; ++i) a[i] *= a[(i + 1) % 110];
      for (int i = 0; i < 110; ++i) p[i * 32] = a[i];
    }"""
    error = failure(daemon, source, "--maxrregcount=64", launches=[{"block": {"x": 1024}}])
    assert "__maxnreg__(64)" in fixes(error) and "overrides" in fixes(error)
    result = daemon.compile(source.replace("(200)", "(64)"), launches=[{"block": {"x": 1024}}])
    assert code_of(result) is None


@pytest.mark.parametrize(
    ("source", "said", "advised"),
    [
        ("__global__ void k(uint8_t* x) {}", '"uint8_t" is undefined', "add #include <stdint.h>"),
        (
            "#include <sstream>\nvoid f(std::ostringstream& s) {}",
            "std::ostringstream needs",
            "guard",
        ),
        ("#include <cstdint>\n__device__ void f(std::ostream& s);", "std::ostream needs", "guard"),
        (kernel("*p = std::min(1, 2);", "#include <iostream>"), "min", "add #include <algorithm>"),
        (
            "#include <limits>\nnamespace std { template <> struct numeric_limits<dim3> {}; }",
            "cannot be specialized",
            "template <> struct std::",
        ),
    ],
)
def test_what_the_first_error_hides_is_found(daemon, source, said, advised):
    error = failure(daemon, source)
    assert said in error.message and advised in fixes(error)


def test_a_library_header_deep_down_leads_to_the_callers_include(daemon):
    write("outer.h", "#include <cuda.h>")
    write("k.cu", '#include <stdint.h>\n#include "outer.h"\n#include <math.h>')
    error = daemon.result("k.cu", status=1)["error"]
    assert (error["file"], error["line"]) == ("k.cu", 2) and "cuda.h:" in error["message"]
