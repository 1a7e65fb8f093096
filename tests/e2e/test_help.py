"""The --help pages, and the examples that they show."""

import re
import zipfile
from pathlib import Path

from harness import BUILD, cli, run, write


def section(page, heading):
    found = re.search(rf"(?m)^{heading}:\n((?:  .*\n)+)", page)
    return found[1] if found else ""


def help_pages(*command):
    """The page of this command and of each command under it, by the command's words."""
    page = cli(*command, "--help").stdout
    pages = {" ".join(command): page}
    for name in re.findall(r"(?m)^  (\w+)", section(page, "Commands")):
        pages |= help_pages(*command, name)
    return pages


def test_every_page_fits_a_terminal_and_names_the_value_of_each_flag():
    pages = help_pages() | {"kilnd": run(BUILD / "bin/kilnd", "--help").stdout}
    assert {"run", "cache prune", "daemon stop"} < pages.keys()
    for name, page in pages.items():
        assert name in section(page, "Example"), page
        assert max(map(len, page.splitlines())) <= 100, page
        assert not re.search(r"\b(TEXT|U?INT)\b", page), page


def test_a_page_leaves_out_the_flags_that_do_not_apply():
    pages = help_pages()
    assert "--server" in pages["compile"] and "--server" not in pages["check"]
    assert "--block" in pages["compile"] and "--block" not in pages["explain"]


def test_every_example_works():
    write("gemm.cu", "__global__ void gemm(float* x) { *x = 1; }")
    write("epilogue.cu", "__device__ float epilogue(float x) { return x; }")
    write("kernels.toml", 'version = 1\n[[kernel]]\nsource = "gemm.cu"\n')
    write("train.py", "")
    cli("compile", "gemm.cu", "-t", "sm_80,sm_90", "--emit", "fatbin", "-o", "gemm.fatbin")
    Path("dist").mkdir()
    with zipfile.ZipFile("dist/gemm-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write("gemm.fatbin")
    entry = cli("cache", "list").stdout.splitlines()[1].split()[0]
    for page in help_pages().values():
        for example in section(page, "Example").splitlines():
            run("bash", "-c", re.sub(r"cache show \w+", f"cache show {entry}", example))
