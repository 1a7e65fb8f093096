"""The failures that Kiln exists for, through the CLI and with no GPU."""

from harness import KERNELS, write

TRIANGLE = KERNELS / "triangle_attention.cu"
GUARDED = r"""
extern "C" __global__ void fast(float* x) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
  x[0] = 1;
#else
  printf("ERROR : Arch conditional MMA instruction used without targeting appropriate compute "
         "capability. Aborting.\n");
#endif
}
extern "C" __global__ void portable(float* x) { printf("%f\n", x[0]); }
"""


def test_a_large_attention_tile_fits_datacentre_gpus_and_select_shrinks_it_elsewhere(daemon):
    def verdict(target, kernel, status):
        launch = ["--kernel", kernel, "--block", "256", "--smem", f"@{kernel}_shared_bytes"]
        result = daemon.result(
            TRIANGLE, "-DHEAD=128", "-DTILE=64", *launch, target=target, status=status
        )
        return result["verdicts"][0]

    for target in ("a100", "h100"):
        assert {verdict(target, k, 0)["status"] for k in ("forward", "backward")} == {"ACCEPTED"}
    assert verdict("rtx-pro-6000", "forward", 0)["status"] == "ACCEPTED"
    error = verdict("rtx-pro-6000", "backward", 1)["error"]
    assert (error["code"], error["limit"]) == ("SHARED_MEMORY_EXCEEDED", "101376")

    selections = daemon.json("select", KERNELS / "select_attention.toml")["selections"]
    assert [s["variant"].split()[-1] for s in selections] == ["TILE=64", "TILE=64", "TILE=32"]
    assert selections[2]["rejected"][0]["error"] == error


def test_smem_max_is_the_opt_in_limit_less_static(daemon):
    result = daemon.result(
        KERNELS / "histogram.cu", "--smem", "max", "--block", "256", target="sm_90"
    )
    assert result["artifact"]["kernels"][0]["static_shared_bytes"] == 1024
    verdict = result["verdicts"][0]
    assert verdict["dynamic_shared_bytes"] == 231424
    assert verdict["attributes"]["max_dynamic_shared_size_bytes"] == 231424
    assert verdict["occupancy"]["blocks_per_sm"] == 1


def test_a_binary_for_sm_80_is_refused_on_sm_86_and_nothing_is_clamped(daemon):
    source = write("k.cu", "extern __shared__ int s[]; __global__ void k() { s[0] = 1; }")
    devices = ["--device", "a100", "--device", "sm_86"]
    fits, refused = daemon.result(source, "--smem", "131072", *devices, status=1)["verdicts"]
    assert fits["status"] == "ACCEPTED"
    assert refused["dynamic_shared_bytes"] == 131072
    error = refused["error"]
    assert (error["required"], error["limit"], error["compute_capability"]) == (
        "131072",
        "101376",
        "8.6",
    )


def test_wgmma_on_blackwell_is_one_error_and_select_takes_the_portable_variant(daemon):
    wgmma, mma = KERNELS / "fp8_matmul_wgmma.cu", KERNELS / "fp8_matmul_mma.cu"
    printed = daemon.cli("compile", wgmma, "--target", "sm_100", status=1).stderr
    assert printed.count("error") == 1
    assert "UNSUPPORTED_FEATURE" in printed and "sm_90a" in printed
    for name in ("wgmma.fence", "wgmma.mma_async", "wgmma.commit_group", "wgmma.wait_group"):
        assert printed.count(name) == 1, printed

    variants = ["--variant", f"'{wgmma}' --block 128", "--variant", f"'{mma}' --block 128"]
    hopper, blackwell = daemon.json("select", *variants, "-t", "h100", "-t", "sm_100")["selections"]
    assert (hopper["variant_index"], blackwell["variant_index"]) == (0, 1)
    assert blackwell["rejected"][0]["error"]["fits_on"] == ["sm_90a"]


def test_a_guard_stub_is_refused_and_its_healthy_sibling_is_not(daemon):
    write("k.cu", GUARDED)
    result = daemon.result(
        "k.cu", "--kernel", "fast", "--kernel", "portable", target="b200", status=1
    )
    stub, sibling = result["verdicts"]
    assert (stub["error"]["code"], sibling["status"]) == ("ARCH_GUARD_STUB", "ACCEPTED")

    variants = ["--variant", "k.cu --kernel fast", "--variant", "k.cu --kernel portable"]
    selections = daemon.json("select", *variants, "-t", "h100", "-t", "b200")["selections"]
    assert [s["variant_index"] for s in selections] == [0, 1]


def test_cutlass_own_stub_is_refused(daemon, cutlass):
    write("k.cu", "#include <cute/tensor.hpp>\n__global__ void k() { cute::warpgroup_arrive(); }")
    result = daemon.result(
        "k.cu", f"-I{cutlass}", "--option=-default-device", target="b200", status=1
    )
    assert result["verdicts"][0]["error"]["code"] == "ARCH_GUARD_STUB"


def test_a_bad_sparse_block_size_gets_the_kernels_own_words_or_the_numbers(daemon):
    source = KERNELS / "bsr_attention.cu"

    def refused(block):
        names = ["--name", f"bsr_attention<{block}>", "--name", f"&bsr_shared_bytes<{block}>"]
        launch = ["--smem", f"@bsr_shared_bytes<{block}>"]
        return daemon.result(source, *names, *launch, target="h100", status=1)

    error = refused(300)["error"]
    assert error["code"] == "CONSTRAINT_VIOLATED"
    assert error["message"] == "the block size must be a power of two, at least 16"
    assert error["file"] == str(source)
    assert "static_assert" in source.read_text().splitlines()[error["line"] - 1]

    too_large = refused(512)
    assert too_large["verdicts"][0]["error"]["code"] == "SHARED_MEMORY_EXCEEDED"
    assert too_large["diagnostics"] == []
