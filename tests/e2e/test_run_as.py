"""What a program sees under `kiln run --as`, and what is refused. The driver has no GPU."""

from pathlib import Path

import pytest
from fake_driver.emulated import (
    KERNELS,
    driver_log,  # noqa: F401
    fatbin,
    gaps,
    play,
    program,
    refusals,
)
from harness import BUILD, GUEST_ENV, cli, run
from kiln_run import as_gpu, build_c
from nvcc_run import nvcc_path

SHOW_CAPABILITY = """int cuDeviceGetAttribute(int*, int, int);
int capability(void) { int major; return cuDeviceGetAttribute(&major, 75, 0) ? -1 : major; }"""
DRIVER = BUILD / "fake-driver/libcuda.so.1"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return fatbin(tmp_path_factory.mktemp("as") / "k.fatbin", "sm_89", "sm_90", "sm_120")


def test_every_way_to_the_driver_shows_the_named_gpu():
    linked = build_c("libmine.so", SHOW_CAPABILITY, "-shared", DRIVER)
    script = f"""name = ctypes.create_string_buffer(99)
cuda.cuDeviceGetName(name, 99, 0)
print(name.value.decode(), ctypes.CDLL("{linked}").capability())
for get in cuda.cuDeviceGetAttribute, entry_point("cuDeviceGetAttribute"):
    print(*(read(get, id, 0) for id in (75, 76, 97, 39, 16, 120)))"""
    printed, _ = play("l4", script, status=3)
    assert printed == ["NVIDIA", "L4", "8", *["8", "9", "101376", "1536", "58", "0"] * 2]


def test_nvml_shows_the_named_gpu(folder, monkeypatch):
    source = """int nvmlDeviceGetCudaComputeCapability(void* gpu, int* major, int* minor) {
      return *major = 9, *minor = 0; }
    int nvmlDeviceGetName(void* gpu, char* name) { return *name = 0; }"""
    nvml = build_c("libnvidia-ml.so.1", source, "-shared", "-Wl,-soname,libnvidia-ml.so.1")
    script = f"""nvml = ctypes.CDLL("{nvml}")
major, minor, name = c_int(), c_int(), ctypes.create_string_buffer(99)
nvml.nvmlDeviceGetCudaComputeCapability(None, byref(major), byref(minor))
nvml.nvmlDeviceGetName(None, name, 99)
print(name.value.decode(), major.value, minor.value)"""
    assert " ".join(play("rtx-5090", script, status=3)[0]) == "NVIDIA GeForce RTX 5090 12 0"


@pytest.mark.parametrize(
    ("name", "status", "listed"),
    [("libcublas-1a2b.so.13", 0, "libcublas-1a2b.so.13"), ("xla_cuda_plugin.so", 3, "JAX")],
)
def test_nvidias_libraries_and_jax_see_the_real_gpu(image, name, status, listed):
    library = build_c(name, SHOW_CAPABILITY, "-shared", DRIVER)
    script = f'print(ctypes.CDLL("{library}").capability()); launch(kernel("{image}", "tile"))'
    printed, report = play("l4", script, status=status)
    assert printed == ["9", "0"]
    assert listed in [Path(each["library"]).name for each in report["not_judged"]]


def test_the_last_byte_of_shared_memory(image):
    script = f"""k = kernel("{image}", "tile")
opt_in(k, 100352); launch(k, shared=100352); opt_in(k, 100353); launch(k, shared=100353)"""
    printed, report = play("l40s", script, status=1)
    assert printed == ["0", "0", "1", "1"]
    assert refusals(report) == [("tile", "SHARED_MEMORY_EXCEEDED", 101377, 101376)] * 2
    assert [(each["kernel"], each["used"]) for each in report["near_limit"]] == [("tile", 101376)]


def test_a_refused_opt_in_that_the_program_does_without_passes(image):
    script = f'k = kernel("{image}", "tile"); opt_in(k, 101376); launch(k)'
    printed, report = play("l40s", script)
    assert (printed, report["verdict"]) == (["1", "0"], "PASSED")
    assert refusals(report) == [("tile", "SHARED_MEMORY_EXCEEDED", 102400, 101376)]
    assert play("l40s", script + "; sys.exit(7)", status=7)[1]["verdict"] == "REFUSED"


@pytest.mark.parametrize(
    ("gpu", "name", "call", "result", "refusal"),
    [
        ("l40s", "staged", "launch(k, shared=20000)", 1, ("SHARED_MEMORY_EXCEEDED", 52768, 49152)),
        ("l40s", "tile", "launch_in_clusters(k, 2)", 912, ("INVALID_CLUSTER", 2, 1)),
        ("rtx-5090", "tile", "launch_in_clusters(k, 16)", 912, ("INVALID_CLUSTER", 16, 8)),
        ("l40s", "hopper_stub", "launch(k)", 719, ("ARCH_GUARD_STUB", 0, 0)),
        ("l40s", "hopper_only", "launch(k)", 0, ("ARCH_GUARD_STUB", 0, 0)),
        ("l40s", "absent", "launch(k)", 500, ("KERNEL_NOT_FOUND", 0, 0)),
        (
            *("l4", "tile", "launch(k, 400, 512, call=cuda.cuLaunchCooperativeKernel)", 720),
            ("COOPERATIVE_GRID_TOO_LARGE", 400, 174),
        ),
    ],
)
def test_a_launch_is_judged_by_the_named_gpus_image(image, gpu, name, call, result, refusal):
    printed, report = play(gpu, f'k = kernel("{image}", "{name}"); {call}', status=1)
    assert (printed, refusals(report)) == ([str(result)], [(name, *refusal)])


def test_a_graphs_nodes_are_judged(image):
    script = f'k = kernel("{image}", "staged"); add_nodes(k, 16384); add_nodes(k, 16385)'
    printed, report = play("l40s", script, status=1)
    assert printed == ["0", "0", "1", "1"]
    assert {each["event"].split()[0] for each in report["refused"]} == {
        *("cuGraphAddKernelNode", "cuGraphAddNode")
    }


def test_what_every_gpu_refuses_is_explained_after_a_good_launch(image):
    script = f"""k = kernel("{image}", "tile")
launch(k); launch(k, grid=0); opt_in(k, 60000); launch(k, shared=70000)"""
    printed, report = play("l40s", script, status=1)
    assert printed == ["0", "1", "0", "1"]
    assert [each[1:] for each in refusals(report)] == [
        *(("INVALID_GRID", 0, 2**31 - 1), ("SHARED_MEMORY_EXCEEDED", 71024, 61024))
    ]


@pytest.mark.parametrize("library", [False, True])
def test_an_image_with_nothing_for_the_named_gpu(image, library):
    printed, report = play("a100", f'launch(kernel("{image}", "tile", {library}))', status=1)
    assert printed == ["209"]
    assert report["refused"][0]["error"]["names"] == ["sm_89", "sm_90", "sm_120"]


def test_attributes_and_occupancy_are_the_named_gpus(image):
    script = f"""k = kernel("{image}", "staged")
print(read(cuda.cuFuncGetAttribute, 1, k), read(cuda.cuFuncGetAttribute, 8, k))
print(read(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor, k, 128, ctypes.c_size_t(0)))
launch(k)"""
    assert play("l40s", script)[0] == ["32768", "16384", "3", "0"]


def test_cub_launches_with_the_block_of_the_image_that_runs(image):
    printed, report = play("l40s", f'launch(kernel("{image}", "_ZN3cub5sweepEPi"), block=384)')
    assert (printed, report["verdict"]) == (["0"], "PASSED")


def test_the_drivers_compiler_assembles_the_named_gpus_ptx(driver_log):  # noqa: F811
    run(nvcc_path(), "-cubin", "-arch=sm_89", KERNELS, "-o", "linked.cubin")
    script = f'launch(kernel("{fatbin("k.fatbin", "compute_80")}", "staged"), shared=20000)'
    _, report = play("l40s", script, status=1, env={"FAKE_CUDA_LINKED": "linked.cubin"})
    assert refusals(report) == [("staged", "SHARED_MEMORY_EXCEEDED", 52768, 49152)]
    assert "link for 89" in driver_log()
    printed, report = play("l40s", script, status=3)
    assert printed == ["0"] and "could not assemble" in gaps(report)[0]


def test_each_form_of_a_call_reaches_the_same_form_in_the_driver(image, driver_log):  # noqa: F811
    script = f"""k = kernel("{image}", "tile")
for flags in 0, 2:
    for shared in 0, 200000:
        launch(k, shared=shared, call=entry_point("cuLaunchKernel", flags=flags))"""
    assert play("l40s", script, status=1)[0] == ["0", "1", "0", "1"]
    assert driver_log()[1:] == ["launch grid=1 block=32 smem=0", "launch on the thread's stream"]
    script = f'launch(kernel("{image}", "tile")); entry_point("cuLaunchKernel", 14000)'
    play("l40s", script)
    assert "version of cuLaunchKernel" in gaps(play("l40s", script + "()", status=3)[1])[0]


def test_a_named_gpu_that_is_larger_is_neither_passed_nor_refused(image, monkeypatch):
    monkeypatch.setenv("FAKE_CUDA_GPUS", "89:58")
    script = f'k = kernel("{image}", "tile"); opt_in(k, 231424); launch(k, shared=100000)'
    assert play("h100", script)[0] == ["0", "0"]
    printed, report = play("h100", script + "; launch(k, shared=200000)", status=3)
    assert (printed[2:], report["verdict"], report["refused"]) == (["1"], "NOT_JUDGED", [])
    assert "the real GPU refused it" in gaps(report)[0]


def test_more_sms_than_there_are_are_not_shown(image):
    script = f"""print(read(cuda.cuDeviceGetAttribute, 16, 0))
launch(kernel("{image}", "tile"), 500, 512, call=cuda.cuLaunchCooperativeKernel)"""
    printed, report = play("rtx-5090", script, status=3)
    assert (printed, report["refused"]) == (["114", "720"], [])


def test_a_kernel_with_no_code_for_the_real_gpu_is_not_run(image):
    printed, report = play("l40s", f'launch(kernel("{image}", "not_on_hopper"))', status=3)
    assert (printed, gaps(report)) == (["801"], ["it has no working code for the real GPU"])


def test_a_program_that_launches_nothing_does_not_pass():
    assert gaps(as_gpu("l40s", ["true"], status=3)[1]) == ["no launch was seen that Kiln can judge"]


def test_the_report_for_people(image):
    path = Path("<b>|k.fatbin")
    path.write_bytes(image.read_bytes())
    source = f"""#include <fcntl.h>
#include <unistd.h>
char image[{path.stat().st_size}] = {{1}};
int cuModuleLoadData(), cuModuleGetFunction(), cuFuncSetAttribute();
int main() {{
  void *module, *kernel;
  read(open("{path}", O_RDONLY), image, sizeof image);
  cuModuleLoadData(&module, image);
  cuModuleGetFunction(&kernel, module, "tile");
  return cuFuncSetAttribute(kernel, 8, 113664);
}}"""
    command = build_c("<b>program", source, DRIVER)
    flags = ["--as", "RTX PRO 6000", "--markdown", "report.md"]
    said = cli("run", *flags, "--", command, status=1, env=GUEST_ENV).stderr
    assert "  tile in <b>program: cuFuncSetAttribute gave CUDA_ERROR_INVALID_VALUE\n" in said
    assert "needs 114,688 B" in said and "allows 101,376 B" in said
    assert said.splitlines()[-1].startswith("kiln: as RTX PRO 6000 Blackwell (sm_120), on Fake GPU")
    page = Path("report.md").read_text()
    assert "114,688 B" in page and "<code>tile in &#60;b&#62;program</code>" in page


def test_a_run_inside_is_still_judged_and_stores_nothing(image):
    inner = ["kiln", "run", "--", *program(f'launch(kernel("{image}", "hopper_stub"))')]
    assert as_gpu("l40s", inner, status=1)[0] == "719\n"


@pytest.mark.parametrize(
    ("gpus", "flags", "said"),
    [
        ("", ["--as", "l40s"], "kiln check"),
        ("90:114,86:72", ["--as", "l40s"], "CUDA_VISIBLE_DEVICES"),
        ("90:114", ["--as", "rtx-9999"], "'rtx-9999' is not a GPU"),
        ("90:114", ["--as", ""], "name a GPU"),
        ("90:114", ["--as", "l40s", "--record", "r"], "excludes"),
        ("90:114", ["--markdown", "r.md"], "requires --as"),
        ("90:114", ["--as", "l40s", "--markdown", "no/r.md"], "no/r.md"),
    ],
)
def test_the_program_is_not_started_if_it_cannot_be_judged(gpus, flags, said):
    result = cli("run", *flags, "--", "touch", "ran", status=2, env={"FAKE_CUDA_GPUS": gpus})
    assert said in result.stderr and not Path("ran").exists()
