"""Kernels and launches that look as if they fit, and do not."""

import pytest
from gpu_binaries import FILL, check, image, kernels_in, nvcc_fatbin
from harness import write

TENSOR_MEMORY = r"""
extern "C" __global__ void k(unsigned* p) {
  __shared__ unsigned address;
  asm volatile("tcgen05.alloc.cta_group::" GROUP ".sync.aligned.shared::cta.b32 [%0], 32;"
               :: "r"((unsigned)__cvta_generic_to_shared(&address)));
  *p = address;
  asm volatile("tcgen05.dealloc.cta_group::" GROUP ".sync.aligned.b32 %0, 32;" :: "r"(address));
}"""


def guarded(otherwise):
    return f"""extern "C" __global__ void k(int* p) {{
#if __CUDA_ARCH__ >= 1000
  p[threadIdx.x] = 1;
#else
  {otherwise}
#endif
}}"""


def verdict(daemon, source, target, *flags, status):
    return daemon.result(write("k.cu", source), *flags, target=target, status=status)["verdicts"][0]


@pytest.mark.parametrize(
    "otherwise",
    [
        'printf("Blackwell only"); asm("trap;");',
        "__trap();",
        "assert(false);",
        'if (threadIdx.x == 0 && blockIdx.x == 0) { printf("Blackwell only"); asm("trap;"); }',
        'if (threadIdx.x == 0) assert(0 && "Blackwell only");',
        'printf("Blackwell only");',
    ],
)
@pytest.mark.parametrize("target", ["a100", "h100", "compute_80"])
def test_a_kernel_that_can_only_abort_is_a_stub(daemon, otherwise, target):
    error = verdict(daemon, guarded(otherwise), target, "--block", "32", status=1)["error"]
    assert error["code"] == "ARCH_GUARD_STUB"
    assert ("Blackwell only" in error["message"]) == ("Blackwell" in otherwise)


@pytest.mark.parametrize(
    "body",
    [
        "if (p[0] < 0) __trap(); p[1] = 1;",
        "assert(p[threadIdx.x] >= 0);",
        'if (p[0] < 0) { printf("negative"); __trap(); }',
        'printf("hello from %d", threadIdx.x);',
        "",
    ],
)
@pytest.mark.parametrize("target", ["a100", "b200", "compute_80"])
def test_a_trap_on_one_path_or_an_empty_body_is_no_stub(daemon, body, target):
    source = f"__global__ void k(int* p) {{ {body} }}"
    warnings = verdict(daemon, source, target, "--block", "32", status=0)["warnings"]
    assert [warning for warning in warnings if "local memory" not in warning] == []


@pytest.mark.parametrize("target", ["80", "120", "compute_80"])
def test_a_stub_is_seen_in_a_debug_build(target):
    bodies = {
        "stub_traps": "__trap();",
        "stub_asserts": "assert(false);",
        "stub_prints": 'printf("%d", *p); __trap();',
        "traps_on_one_path": "if (*p < 0) __trap(); *p = 1;",
        "validates": "assert(*p >= 0);",
        "works_in_a_callee": "store(p);",
        "works_and_prints": 'int a[2] = {*p, 1}; printf("%d", a[0]); p[a[1]] = a[0];',
        "prints": 'printf("%d %d", *p, p[1]);',
        "stub_in_a_callee": "unsupported();",
        "stub_in_a_callee_with_a_result": "*p = unsupported_sum(*p);",
        "idle_in_a_callee": "twice(*p);",
        "works_after_a_callee": "*p = twice(*p);",
        "works_by_recursion": "count_down(p, *p);",
    }
    source = """#include <cassert>
#include <cstdio>
__device__ void store(int* p) { if (p == nullptr) __trap(); atomicAdd(p, 1); }
__device__ void unsupported() { assert(0 && "unsupported"); }
__device__ int unsupported_sum(int n) { __trap(); return n; }
__device__ int twice(int n) { return 2 * n; }
__device__ void count_down(int* p, int n) { if (n > 0) count_down(p, n - 1); p[n] = n; }
""" + "\n".join(f'extern "C" __global__ void {k}(int* p) {{ {bodies[k]} }}' for k in bodies)
    kernels = kernels_in(check(nvcc_fatbin("k.fatbin", source, target, "-G"), status=1))
    stubs = {each["kernel"]["name"] for each in kernels if each["status"] == "STUB"}
    assert stubs == {name for name in bodies if name.startswith("stub")}
    idle = {each["kernel"]["name"] for each in kernels if each["kernel"]["idle"]}
    assert {"prints", "idle_in_a_callee"} <= idle
    assert not [name for name in idle if name.startswith("works")]
    messages = {each["kernel"]["name"]: each["kernel"]["stub_message"] for each in kernels}
    assert messages["stub_in_a_callee"] == "unsupported"


@pytest.mark.parametrize("target", ["90", "compute_90"])
def test_a_kernel_whose_only_work_is_a_call_that_cannot_be_followed_is_not_checked(target):
    bodies = {
        "through_a_pointer": "chosen(p);",
        "into_another_file": "elsewhere(p);",
        "works_first": "*p = 1; chosen(p);",
        "works_afterwards": "elsewhere(p); *p = 1;",
    }
    source = """__device__ void (*chosen)(int*);
extern __device__ void elsewhere(int*);
""" + "\n".join(f'extern "C" __global__ void {k}(int* p) {{ {bodies[k]} }}' for k in bodies)
    kernels = kernels_in(check(nvcc_fatbin("k.fatbin", source, target, "-rdc=true")))
    doubted = {each["kernel"]["name"] for each in kernels if "stub" in str(each["not_checked"])}
    assert doubted == {"through_a_pointer", "into_another_file"}


def test_a_launch_of_a_kernel_that_only_calls_through_a_pointer_is_not_checked(daemon):
    source = """__device__ void unsupported(int*) { __trap(); }
__device__ void (*chosen)(int*) = unsupported;
extern "C" __global__ void k(int* p) { chosen(p); }"""
    found = verdict(daemon, source, "h100", "--block", "32", status=0)
    assert found["status"] == "NOT_CHECKED" and "stub" in found["not_checked"][0]


def test_a_kernel_that_a_guard_empties_is_warned_of_and_passed_over(start):
    daemon = start()
    (warning,) = verdict(daemon, guarded(""), "a100", "--block", "32", status=0)["warnings"]
    assert "does nothing" in warning and "sm_100a" in warning
    assert (daemon.stats().compiles, daemon.stats().trials) == (1, 1)
    variants = ["--variant", "k.cu", "--variant", write("portable.cu", FILL)]
    selections = daemon.json("select", *variants, "-t", "a100,b200")["selections"]
    assert [each["variant_index"] for each in selections] == [1, 0]


def test_a_variant_takes_part_only_on_its_targets(daemon):
    write("k.cu", FILL)
    kernel = '[[kernel]]\nsource = "k.cu"\n'
    write(
        "k.toml", f'version = 1\ntargets = ["a100", "b200"]\n{kernel}targets = ["b200"]\n{kernel}'
    )
    assert [each["variant_index"] for each in daemon.json("select", "k.toml")["selections"]] == [
        1,
        0,
    ]


def test_tensor_memory_allows_one_block_and_pairs_need_a_cluster(daemon):
    launch = ["--block", "128", "--grid", "2368"]
    single = verdict(
        daemon, TENSOR_MEMORY, "b200", '-DGROUP="1"', *launch, "--cooperative", status=1
    )
    assert (single["error"]["code"], single["error"]["limit"]) == (
        "COOPERATIVE_GRID_TOO_LARGE",
        "148",
    )
    pairs = [TENSOR_MEMORY, "b200", '-DGROUP="2"', *launch]
    assert verdict(daemon, *pairs, status=1)["error"]["code"] == "INVALID_CLUSTER"
    assert verdict(daemon, *pairs, "--cluster", "2", status=0)["status"] == "ACCEPTED"


def test_named_barriers_limit_a_b300(daemon):
    source = '__global__ void k(int* p) { asm volatile("bar.sync 15;"); *p = 1; }'
    launch = ["--block", "32", "--grid", "592", "--cooperative"]
    assert verdict(daemon, source, "b300", *launch, status=1)["error"]["limit"] == "296"


def test_ptx_is_refused_for_what_needs_no_assembly(daemon):
    found = verdict(daemon, FILL, "compute_80", "--device", "h100", "--smem", "1M", status=1)
    assert found["error"]["code"] == "SHARED_MEMORY_EXCEEDED"


@pytest.mark.parametrize("target", ["a100", "h100", "b200"])
def test_a_grid_barrier_needs_a_cooperative_launch(daemon, target):
    source = """#include <cooperative_groups.h>
__global__ void k(int* p) { p[0] = 1; cooperative_groups::this_grid().sync(); p[1] = p[2]; }"""
    (warning,) = verdict(daemon, source, target, "--block", "32", status=0)["warnings"]
    assert "--cooperative" in warning
    assert verdict(daemon, source, target, "--cooperative", status=0)["warnings"] == []


def test_fitting_as_it_is_differs_from_fitting_if_compiled_for(daemon):
    response = check(image(daemon, "sm_80"), "--device", "l40s", "--smem", "150000", status=1)
    error = kernels_in(response)[0]["verdicts"][0]["error"]
    assert "sm_80" in error["fits_on"] and "sm_90" not in error["fits_on"]
    assert "sm_90" in error["fits_if_compiled_for"]
