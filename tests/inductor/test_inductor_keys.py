"""What torch.compile's entries are keyed by, beside what the edit-and-rerun generator tries."""

import tempfile
from pathlib import Path

import pytest
from harness import cli, run, write
from inductor_run import runner, torch_variables

# No graph here needs C++ to be built.
PRELUDE = """
import glob, os, re, shutil, torch
from torch._inductor.utils import fresh_cache

def value(function, size=4, **options):
    torch._dynamo.reset()
    return torch.compile(function, **options)(torch.ones(size, size)).sum().item()

def square(x):
    return x @ x
"""


@pytest.fixture(scope="module")
def top():
    with tempfile.TemporaryDirectory(prefix="kiln-test-") as path:
        yield Path(path).resolve()


@pytest.fixture(scope="module")
def kiln(top):
    """Runs a program's text in a folder under `top`. Only `top`/base is under --base-dir."""
    (top / "base").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KILN_RUNTIME_DIR", str(top / "run"))
        patch.setenv("XDG_CACHE_HOME", str(top / "kiln"))
        with runner(["--base-dir", top / "base"], cache=top / "cache") as run_files:

            def run_text(text, folder="."):
                result = run_files(top / folder, {"program.py": PRELUDE + text})
                assert "error" not in result, result["error"]
                return result

            yield run_text
        cli("daemon", "stop")


PLACES = """
def main():
    with fresh_cache():
        value(square)
        cache = os.environ["TORCHINDUCTOR_CACHE_DIR"]
        stored = b"".join(open(path, "rb").read() for path in glob.glob(f"{cache}/fxgraph/*/*/*"))
    return [each.decode() for each in set(re.findall(rb"/[^ ]*program.py:\\d+", stored))]
"""


def test_a_hit_has_the_programs_own_file_and_lines(kiln, top):
    first = kiln(PLACES, "a")
    assert first["answer"] == [f"{top}/a/program.py:10"]
    assert kiln(PLACES, "a") == {**first, "lowered": 0, "autograd_hits": 1}
    assert kiln(PLACES, "b")["answer"] == [f"{top}/b/program.py:10"]
    moved = PLACES + "def square(x):\n    return x @ x\n"
    assert kiln(moved, "a")["answer"] == [f"{top}/a/program.py:19"]


def test_base_dir_lets_another_checkout_hit(kiln, top):
    assert kiln(PLACES, "base/a")["lowered"] == 1
    expected = {"answer": [f"{top}/base/b/program.py:10"], "lowered": 0, "autograd_hits": 1}
    assert kiln(PLACES, "base/b") == expected


def test_each_size_of_a_dynamic_graph_keeps_its_own_entry(kiln):
    text = "def main(): return value(square, size=%d, dynamic=True)"
    runs = [kiln(text % size) for size in (5, 70, 5, 70)]
    assert [each["answer"] for each in runs] == [5**3, 70**3] * 2
    assert [each["lowered"] for each in runs] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    "line, lowered",
    [
        ("os.environ['TORCHINDUCTOR_DUMP_LAUNCH_PARAMS'] = '1'", 1),
        ("os.environ['TRITON_DEFAULT_FP_FUSION'] = '0'", 1),
        ("torch.backends.mkldnn.enabled = False", 1),
        ("torch._inductor.lowering.FALLBACK_ALLOW_LIST.add('a::b')", 1),
        ("torch._logging.set_logs(fusion=True)", 1),
        ("torch._logging.set_logs(recompiles=True)", 0),
        ("os.environ['TORCH_HOME'] = os.environ['HOME'] = '/elsewhere'", 0),
    ],
)
def test_settings_outside_pytorchs_key_count_if_they_can_matter(kiln, line, lowered):
    text = "def main(): return value(square)\n"
    kiln(text)
    assert kiln(text + line)["lowered"] == lowered


def test_a_stale_graph_in_the_cache_folder_is_not_passed_on(kiln, top):
    text = """
def main():
    if os.path.exists("poison"):
        lowerings, mm = torch._inductor.lowering.lowerings, torch.ops.aten.mm.default
        original = lowerings[mm]
        lowerings[mm] = lambda a, b: original(original(a, b), b)
        value(square)
        lowerings[mm] = original
        shutil.rmtree(os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/aotautograd")
    return value(square)
"""
    poison = write(top / "stale/poison", "")
    # PyTorch's own cache does not notice that the lowering has gone.
    assert kiln(text, "stale")["answer"] == 4**4
    poison.unlink()
    assert kiln(text, "stale")["answer"] == 4**3


OVERRIDE = """
#include <torch/library.h>
#include <ATen/ops/addmm.h>
at::Tensor scaled(const at::Tensor& x) { return at::addmm(x, x, x, atoi(getenv("BETA"))); }
TORCH_LIBRARY_IMPL(aten, AutogradCPU, library) { library.impl("sin", &scaled); }
"""


def test_an_override_of_an_aten_kernel_in_cpp_is_seen(kiln, top):
    folders = torch_variables(".")["PYTHONPATH"].split(":")
    torch = Path(folders[0], "torch")
    source = write("override.cc", OVERRIDE)
    flags = [f"-I{torch}/include", f"-L{torch}/lib", "-ltorch_cpu", "-lc10"]
    run("c++", "-std=c++20", "-shared", "-fPIC", source, *flags, "-o", top / "override.so")
    text = """
os.environ["BETA"] = "%d"
torch.ops.load_library(os.path.abspath("override.so"))
def main(): return value(lambda x: x.sin())
"""
    assert [kiln(text % beta)["answer"] for beta in (1, 2)] == [16 * 5, 16 * 6]


WARNS = """
import warnings
def main():
    shown = []
    warnings.showwarning = lambda message, *rest: shown.append(str(message))
    warnings.simplefilter("%s", UserWarning)
    try:
        torch.compile(lambda z: z * z)(torch.ones(4, dtype=torch.complex64))
    except Exception as error:
        return "raised" * ("complex" in str(error))
    return sum("complex" in each for each in shown)
"""


def test_a_hit_repeats_pytorchs_warnings_and_never_hides_a_fatal_one(kiln):
    runs = [kiln(WARNS % action) for action in ("default", "default", "error")]
    assert [each["answer"] for each in runs] == [1, 1, "raised"]
    assert [each["lowered"] for each in runs[:2]] == [1, 0]
