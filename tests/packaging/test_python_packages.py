"""The wheel and the .deb in dist/, and an install from git, as a user would meet them."""

import sys
from pathlib import Path

import pytest
from harness import EMPTY_KERNEL, ROOT, hiding, run, write

EXAMPLE = """
import kiln
compiled = kiln.Client().compile("#include <cuda_fp16.h>\\n__global__ void k(half* x) {}", "h100")
print(compiled.origin, compiled.kernel().resources.parameters[0].size)
"""


def newest(pattern):
    return max((ROOT / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install_is_all_that_a_python_user_needs(folder, source, monkeypatch):
    run(sys.executable, "-m", "venv", "env")
    monkeypatch.setenv("PATH", f"{folder}/env/bin:/usr/bin:/bin:/usr/sbin")
    for name in ("CUDA_HOME", "CUDA_PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    no_toolkit = (
        hiding(Path("/usr/local/cuda").resolve()) if Path("/usr/local/cuda").exists() else []
    )
    package = newest("*manylinux*.whl") if source == "wheel" else f"git+file://{ROOT}"
    run(*no_toolkit, "pip", "install", package, timeout=1800)

    source_file = write(
        "k.cu", "#include <cub/warp/warp_reduce.cuh>\n#include <cuda_runtime.h>\n" + EMPTY_KERNEL
    )
    assert "cubin" in run(*no_toolkit, "kiln", "compile", source_file, "--target", "h100").stdout
    assert f"{folder}/env" in run("kiln", "targets").stdout
    assert run(*no_toolkit, "python", "-c", EXAMPLE).stdout == "COMPILED 8\n"

    cases = write("cases.json", '[{"source": "", "options": []}]')
    program = ["python", ROOT / "tests/direct_nvrtc.py", "libnvrtc.so.13", cases]
    assert (
        "1 compiles, 0 hits, 0 fall-backs"
        in run(*no_toolkit, "kiln", "run", "--summary", "--", *program).stderr
    )


def test_the_deb_holds_working_programs_the_library_and_the_unit():
    package = newest("*.deb")
    assert "libsqlite3" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, "root")
    assert (
        "cubin" in run("root/usr/bin/kiln", "compile", "-", "-t", "h100", input=EMPTY_KERNEL).stdout
    )
    for name in ("KilnConfig.cmake", "kilnd.service", "client.h"):
        assert any(Path("root").rglob(name)), name
