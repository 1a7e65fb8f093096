"""The wheel and the .deb in dist/, and an install from git, as a user would meet them."""

import sys
import zipfile
from pathlib import Path

import pytest
import readme
from e2e.test_input import STANDARD_HEADERS, using
from environment import Environment, newest, wheel
from harness import EMPTY_KERNEL, ROOT, run, write
from kiln_run import framework
from link_inputs import LAUNCHES_ON_DEVICE

LOADED_NVRTC = "from cuda.bindings import nvrtc; print(*nvrtc.nvrtcVersion()[1:], sep='.')"
COMPILE_WITH_BINDINGS = """
from cuda.bindings import nvrtc
_, program = nvrtc.nvrtcCreateProgram(b"__global__ void k() {}", b"k.cu", 0, [], [])
assert nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_80"]) == (0,)
"""


@pytest.fixture(scope="module", params=["wheel", "git"])
def bare(request, tmp_path_factory):
    """Kiln, and nothing else."""
    environment = Environment(tmp_path_factory.mktemp(request.param))
    environment.install(wheel() if request.param == "wheel" else f"git+file://{ROOT}")
    return environment


def compiles(environment, headers, **settings):
    source = "".join(f"#include <{header}>\n" for header in headers)
    source += using(" + ".join(f"float({STANDARD_HEADERS[header]})" for header in headers))
    command = ["kiln", "compile", write("k.cu", source), "--target", "h100"]
    return "cubin" in environment.run(*command, **settings).stdout


def test_the_readme_works_with_no_toolkit(bare):
    readme.follow(bare)
    assert "/kiln/_native/lib/kiln/nvrtc/" in bare.run("kiln", "targets").stdout


def test_its_hook_serves_an_interpreter_that_lacks_kiln(bare):
    job = [sys.executable, ROOT / "tests/triton_job.py", "kernel"]
    for flags, folder in (([], "cold"), (["--require-hit=all"], "warm")):
        variables = {**framework("triton-3.2"), "TRITON_CACHE_DIR": folder}
        printed = bare.run("kiln", "run", *flags, "--", *job, env=variables).stdout
        assert ('"built": []' in printed) == (folder == "warm")


def test_it_has_the_cuda_headers(bare):
    assert compiles(bare, STANDARD_HEADERS)
    source = "#include <cuda.h>\n__global__ void k(const __grid_constant__ CUtensorMap map) {}"
    bare.run("kiln", "compile", "-", "-t", "h100", "--option=-default-device", input=source)


def test_it_has_them_with_a_home_that_cannot_be_written(bare):
    home = write("home", "a file").absolute()
    assert compiles(bare, ["cooperative_groups.h", "mma.h"], env={"HOME": home})


def test_it_brings_nothing_that_another_package_could_load(bare):
    names = {package.split("==")[0].replace("_", "-") for package in bare.packages()}
    assert names - {"pip", "setuptools"} == {"kiln-jit"}
    bare.install("--target", Path("bindings").absolute(), "cuda-bindings==13.*")
    failed = bare.run("python", "-c", LOADED_NVRTC, env={"PYTHONPATH": "bindings"}, status=1)
    assert "libnvrtc" in failed.stderr


@pytest.mark.parametrize("loaded", ["before", "globally", "after"])
def test_its_cpp_library_leaves_the_systems_working(bare, loaded):
    source = (
        '#include <sstream>\nextern "C" int parse() { int n = 0; std::istringstream("7") >> n; '
    )
    run("g++", "-shared", "-fPIC", write("other.cc", source + "return n; }"), "-o", "other.so")
    script = f"""
import ctypes, kiln
if {loaded != "after"}:
    ctypes.CDLL("./other.so", ctypes.RTLD_GLOBAL if {loaded == "globally"} else ctypes.RTLD_LOCAL)
kernel = kiln.Client().compile("__global__ void k() {{}}", "h100").kernel()
print(kernel.resources.name, ctypes.CDLL("./other.so").parse())
"""
    assert bare.run("python", "-c", script).stdout == "_Z1kv 7\n"


def test_the_wheel_fits_the_index_and_has_only_what_nvidia_lets_it_carry():
    assert wheel().stat().st_size < 100_000_000
    with zipfile.ZipFile(wheel()) as archive:
        names = archive.namelist()
        (licence,) = [name for name in names if "/bundled/nvidia-cuda-nvrtc/" in name]
        distributable = archive.read(licence).decode().split("2.6. Attachment A")[-1]
        copied = {
            Path(name).name.split(".so.")[0]
            for name in names
            if "/lib/kiln/nvrtc/" in name and "/cccl/" not in name
            if b"NVIDIA" in archive.read(name)
        }
    assert {"libnvrtc", "cuda_fp16.h"} <= copied
    assert [name for name in copied if name not in distributable] == []
    assert any(name.endswith("/bundled/nvidia-cuda-cccl/LICENSE") for name in names)


def test_beside_cuda_12s_wheels_everything_stays_on_nvrtc_12(folder):
    environment = Environment(folder / "env")
    # These bring no headers.
    environment.install("cuda-bindings==12.9.*", "nvidia-cuda-nvrtc-cu12==12.9.*")
    environment.install(wheel())
    assert environment.run("python", "-c", LOADED_NVRTC).stdout == "12.9\n"
    assert "NVRTC 12.9" in environment.run("kiln", "targets").stdout
    served = environment.run(
        "kiln", "run", "--summary", "--", "python", "-c", COMPILE_WITH_BINDINGS
    )
    assert "1 compiles, 0 hits, 0 fall-backs" in served.stderr
    readme.follow(environment)


@pytest.mark.parametrize("release", ["12.6", "13.0"])
def test_beside_pytorchs_pins_it_uses_their_nvrtc_and_lends_what_they_lack(folder, release):
    environment = Environment(folder / "env")
    environment.install(f"cuda-toolkit[nvrtc,cudart]=={release}.*")
    pinned = environment.packages()
    environment.install(wheel())
    assert len(environment.packages() ^ pinned) == 1
    assert f"NVRTC {release}" in environment.run("kiln", "targets").stdout
    assert compiles(environment, STANDARD_HEADERS)
    readme.run_examples(environment)
    if release == "13.0":
        # An earlier one knows none of the README's GPUs from sm_100 on.
        readme.follow(environment)


def test_it_says_what_a_link_lacks_and_the_extra_brings_it_to_a_running_daemon(folder):
    environment = Environment(folder / "env")
    environment.install(wheel())
    link = ["kiln", "link", write("k.cu", LAUNCHES_ON_DEVICE), "-t", "h100", "--lto"]
    link += ["--emit", "fatbin"]
    assert "kiln-jit[link]" in environment.run(*link, status=1).stderr
    environment.install(f"{wheel()}[link]")
    assert "B of fatbin" in environment.run(*link).stdout
    assert not any("nvrtc" in package for package in environment.packages())


def test_an_nvrtc_that_cannot_work_is_passed_over(bare):
    write("site/nvidia/cu13/lib/libnvrtc.so.13", "half removed")
    assert compiles(bare, ["cuda_fp16.h"], env={"PYTHONPATH": Path("site").absolute()})


def test_the_deb_holds_working_programs_the_library_and_the_unit():
    package = newest("*.deb")
    assert "libsqlite3" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, "root")
    assert (
        "cubin" in run("root/usr/bin/kiln", "compile", "-", "-t", "h100", input=EMPTY_KERNEL).stdout
    )
    for name in ("KilnConfig.cmake", "kilnd.service", "client.h"):
        assert any(Path("root").rglob(name)), name
