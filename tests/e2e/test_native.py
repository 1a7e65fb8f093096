"""The C++ tests, a suite at a time, and a project that uses the installed library."""

import pytest
from harness import BUILD, DATA, ROOT, Release, gtest_suites, run, run_gtest


@pytest.mark.parametrize(
    ("program", "suite"),
    [
        pytest.param(program, suite, marks=[pytest.mark.compat] if "Cubin" in suite else [])
        for program, suite in gtest_suites("kiln_unit_tests", "kiln_concurrency_tests")
    ],
)
def test_suite(program, suite, monkeypatch, folder):
    if suite == "Occupancy":
        (header,) = Release("current").folder.glob("nvidia/*/include/cuda_occupancy.h")
        run("c++", "-shared", "-fPIC", f"-I{header.parent}", DATA / "nvidia_occupancy.cc")
        monkeypatch.setenv("KILN_TEST_OCCUPANCY", str(folder / "a.out"))
    run_gtest(program, suite)


@pytest.mark.installs
def test_a_cmake_project_builds_against_the_installed_client(folder, fake_gpus):
    run("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    project = ["-S", ROOT / "tests/packaging/consumer", "-B", "consumer", "-G", "Ninja"]
    run("cmake", *project, f"-DCMAKE_PREFIX_PATH={folder}/prefix")
    run("cmake", "--build", "consumer")
    # With nothing on PATH, it must find the daemon that was installed with it.
    assert run("consumer/consumer", env={"PATH": ""}).stdout == "232448\n"
    run("kiln", "compile", ROOT / "kernels/histogram.cu", "-t", "sm_80", "-o", "k.cubin")
    assert run("consumer/checker", "k.cubin").stdout == "1 0\n"
    assert fake_gpus()[-1] == "launch grid=1 block=128 smem=232448 first=2.5 on 0"
