"""Under `kiln run --as`, compilers build for the named GPU, and the driver is given a twin."""

import os
from pathlib import Path

import pytest
from fake_driver.emulated import KERNELS, driver_log, fatbin, gaps, play, refusals  # noqa: F401
from harness import DATA, GUEST_ENV, RELEASE, run, write
from kiln_run import framework
from nvcc_run import nvcc_path

TRITON = """import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def softmax_of_square(x):
    places = x + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    square = tl.dot(tl.load(places), tl.load(places))
    powers = tl.exp(square - tl.max(square, 1)[:, None])
    tl.store(places, powers / tl.sum(powers, 1)[:, None])
source = triton.compiler.ASTSource(softmax_of_square, {{"x": "*fp16"}})
compiled = triton.compile(source, target=GPUTarget("cuda", {sm}, 32))
print(compiled.hash, flush=True)
"""
LAUNCH_TRITON = 'launch(kernel(compiled.asm["cubin"], "softmax_of_square"), block=128)'


def compiling(*arguments):
    return f"import subprocess; subprocess.check_call({[str(nvcc_path()), *map(str, arguments)]})\n"


@pytest.mark.nvcc
@pytest.mark.parametrize(("gpu", "sm"), [("l40s", 89), ("rtx-5090", 120)])
@pytest.mark.parametrize("kind", ["-cubin", "-fatbin"])
def test_nvcc(gpu, sm, kind, driver_log):  # noqa: F811
    arguments = [kind, f"-gencode=arch=compute_{sm},code=sm_{sm}", KERNELS, "-o"]
    script = compiling(*arguments, "k") + 'launch(kernel("k", "staged"), shared=20000)'
    _, report = play(gpu, script, status=1)
    assert refusals(report) == [("staged", "SHARED_MEMORY_EXCEEDED", 52768, 49152)]
    assert driver_log() == ["load sm_90"]
    run(nvcc_path(), *arguments, "plain")
    assert kind == "-fatbin" or Path("k").read_bytes() == Path("plain").read_bytes()


def test_a_failure_of_ptxas_stays_as_it_is():
    ptx = write("k.ptx", ".version 8.0\n.target sm_89\nbogus;")
    command = [str(nvcc_path().with_name("ptxas")), "-arch=sm_89", str(ptx)]
    script = f"import subprocess; print(subprocess.call({command}))"
    assert play("l40s", script, status=3)[0] == [str(run(*command, status=None).returncode)]


@pytest.fixture
def build_natively():
    """Runs nvcc under --as, with a query of the GPU that needs no runtime."""
    toolkit = Path("cu13").absolute()
    run("cp", "-rs", nvcc_path().parent.parent, toolkit)
    for name in ("nvcc", "__nvcc_device_query"):
        (toolkit / "bin" / name).unlink()
    run("cp", nvcc_path(), toolkit / "bin")
    write(toolkit / "bin/__nvcc_device_query", "#!/bin/sh\nprintf 120").chmod(0o755)

    def build(*arguments):
        script = compiling("-arch=native", *arguments, "-o", "k")
        play("rtx-5090", script.replace(str(nvcc_path()), f"{toolkit}/bin/nvcc"), status=3)

    return build


@pytest.mark.nvcc
def test_a_native_build_also_runs_on_the_real_gpu_afterwards(build_natively):
    build_natively("-fatbin", KERNELS)
    run("kiln", "check", "k", "--kernel", "staged", "--device", "h100,rtx-5090")


@pytest.mark.nvcc
@pytest.mark.parametrize(
    "flags", [["-cubin"], ["-optix-ir"], ["-dlto", "-dc"], ["-fatbin", "-DNEW"]]
)
def test_a_native_build_that_cannot_take_the_real_gpu_is_left_as_it_is(build_natively, flags):
    source = "#if NEW && __CUDA_ARCH__ == 900\n#error too old\n#endif\n__global__ void k() {}"
    build_natively(*flags, write("k.cu", source))
    assert Path("k").exists()


@pytest.mark.nvcc
def test_an_empty_kernel_that_has_no_other_image_to_compare_with_is_not_judged():
    script = compiling("-cubin", "-arch=sm_89", KERNELS, "-o", "k")
    _, report = play("l40s", script + 'launch(kernel("k", "hopper_only"))', status=3)
    assert "a guard may have emptied it" in gaps(report)[0]


def test_nvrtc(driver_log):  # noqa: F811
    script = f"""nvrtc = ctypes.CDLL("{RELEASE.library}")
made, size = c_void_p(), ctypes.c_size_t()
source = Path("{DATA}/blackwell_instructions.cu").read_bytes()
nvrtc.nvrtcCreateProgram(byref(made), source, b"k.cu", 0, None, None)
# NVRTC's own cache needs a real driver.
options = (ctypes.c_char_p * 2)(b"-arch=sm_120", b"--no-cache")
assert nvrtc.nvrtcCompileProgram(made, 2, options) == 0
nvrtc.nvrtcGetCUBINSize(made, byref(size))
cubin = ctypes.create_string_buffer(size.value)
nvrtc.nvrtcGetCUBIN(made, cubin)
k = kernel(cubin.raw, "blackwell")
print(read(cuda.cuFuncGetAttribute, 5, k))
launch(k)"""
    assert play("rtx-5090", script)[0] == ["120", "0"]
    assert driver_log()[0] == "load .target sm_90a"
    assert not list(Path("..").glob("run/*.sock")), "no daemon was needed"


@pytest.mark.nvcc
def test_blackwells_shorter_instructions_are_spelt_out(driver_log):  # noqa: F811
    script = compiling("-cubin", "-arch=sm_120", DATA / "blackwell_instructions.cu", "-o", "k")
    play("rtx-5090", script + 'launch(kernel("k", "blackwell"))')
    assert driver_log()[0] == "load sm_90"


def test_a_prebuilt_image_runs_from_its_ptx_or_is_not_judged(driver_log):  # noqa: F811
    play("rtx-5090", f'launch(kernel("{fatbin("a", "sm_120", "compute_120")}", "tile"))')
    assert driver_log()[0] == "load .target sm_90a"
    printed, report = play("rtx-5090", f'kernel("{fatbin("b", "sm_120")}", "tile")', status=1)
    assert (printed, report["verdict"]) == (["801"], "NOT_JUDGED")
    assert "built only for sm_120" in gaps(report)[0]


def test_a_library_that_cannot_run_counts_only_if_it_is_used():
    script = f"""unused = kernel("{fatbin("a", "sm_120")}", "tile", library=True)
launch(kernel("{fatbin("b", "sm_90", "sm_120")}", "tile"))"""
    play("rtx-5090", script)
    printed, report = play("rtx-5090", script + "; launch(unused)", status=3)
    assert printed == ["0", "801"] and "built only for sm_120" in gaps(report)[0]


@pytest.mark.parametrize(("gpu", "sm"), [("l40s", 89), ("rtx-5090", 120)])
def test_triton(gpu, sm, driver_log):  # noqa: F811
    env = {**framework("triton-current"), "TRITON_CACHE_DIR": os.path.abspath("usual")}
    printed, report = play(gpu, TRITON.format(sm=sm) + LAUNCH_TRITON, env=env)
    assert (printed[1], report["kernels_judged"], driver_log()[0]) == ("0", 1, "load sm_90")
    assert not Path("usual").exists()


def test_tritons_conversions_of_short_floats_are_spelt_out():
    script = """import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def convert(half, small, wide, single):
    at = tl.arange(0, 1024)
    tl.store(single + at, tl.load(half + at).to(tl.float32) - tl.load(single + at))
    tl.store(wide + at, tl.load(half + at).to(tl.float8e5))
    tl.store(half + at, tl.load(small + at).to(tl.bfloat16))
    tl.store(small + at, tl.load(half + at + 1024).to(tl.float8e4nv))
types = {"half": "*bf16", "small": "*fp8e4nv", "wide": "*fp8e5", "single": "*fp32"}
source = triton.compiler.ASTSource(convert, types)
compiled = triton.compile(source, target=GPUTarget("cuda", 120, 32))
launch(kernel(compiled.asm["cubin"], "convert"), block=128)"""
    assert play("rtx-5090", script, env=framework("triton-current"))[0] == ["0"]


def test_an_instruction_that_the_real_gpu_lacks_is_not_judged():
    script = TRITON.format(sm=100) + LAUNCH_TRITON
    printed, report = play("b200", script, env=framework("triton-current"), status=1)
    assert (printed[1], report["verdict"], report["refused"]) == ("801", "NOT_JUDGED", [])
    assert "tcgen05" in gaps(report)[0]
    assert Path(report["not_judged"][0]["library"]).name == "job.py"


def test_a_cache_that_the_program_chooses_gets_other_keys_than_the_named_gpus():
    script = f"""import os
os.environ["TRITON_CACHE_DIR"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath("own")
{TRITON.format(sm=89)}
from torch._inductor.codecache import CacheBase
print(CacheBase.get_system()["hash"])"""
    env = framework("torch")
    emulated, report = play("l40s", script, env=env, status=3)
    plain = run("python", "job.py", env={**GUEST_ENV, **env}).stdout.split()
    assert len(plain) == 2 and set(plain).isdisjoint(emulated)
    assert gaps(report) == ["no launch was seen that Kiln can judge"]


def test_what_tritons_and_inductors_launchers_refuse():
    script = """import contextlib, torch
from types import SimpleNamespace as Fields
from triton.runtime.errors import OutOfResources
from torch._inductor.runtime.static_triton_launcher import StaticallyLaunchedCudaKernel
def _init_handles(self):
    raise OutOfResources(147456, 101376, "shared memory")
with contextlib.suppress(OutOfResources):
    _init_handles(Fields(metadata=Fields(name="matmul", target=Fields(arch=89))))
def load(*_):
    raise torch.OutOfMemoryError("out of resource: flex Required: 114688 Hardware limit: 101376")
torch.cuda.get_device_capability = lambda _: (8, 9)
flex = object.__new__(StaticallyLaunchedCudaKernel)
vars(flex).update(dict.fromkeys(["tmem_size", "device_agnostic", "function", "shared"]))
vars(flex).update(name="flex", cubin_path="", C_impl=Fields(_load_kernel=load))
flex.load_kernel(0)"""
    _, report = play("l40s", script, env=framework("torch"), status=1)
    assert [each[::2] for each in refusals(report)] == [("matmul", 147456), ("flex", 114688)]
    assert report["refused"][1]["library"] == "torch.compile"
