"""Several installs of NVRTC, and builds that Kiln must not trust."""

import json
import os
import resource
import shutil
from pathlib import Path

import pytest
from harness import BUILD, EMPTY_KERNEL, Release, cli_json, numbered, run, value_of, write
from kiln_run import one_compile, through_kiln

REAL = Release("13.0").library


def install(folder, value):
    """As in a virtual environment, with one header of its own."""
    root = Path(folder, "lib/python3.12/site-packages/nvidia/cu13").absolute()
    write(root / "include/cuda_fp16.h", f"#define VALUE {value}")
    (root / "lib").mkdir()
    for library in REAL.parent.glob("libnvrtc*"):
        (root / "lib" / library.name).symlink_to(library)
    return root / "lib" / REAL.name


def changed_nvrtc(change):
    library = install("changed", 0)
    library.unlink()
    shutil.copy(BUILD / "fake-nvrtc" / REAL.name, library)
    library.with_name("real").symlink_to(REAL)
    library.with_name("change").symlink_to(change)
    return library


def value_with(*flags, **settings):
    write("k.cu", "#include <cuda_fp16.h>\n__constant__ int value = VALUE;")
    (result,) = cli_json("compile", "k.cu", "-t", "sm_80", *flags, **settings)["results"]
    return int(result["artifact"]["constants"]["value"])


def test_two_installs_of_one_build_keep_their_own_headers():
    first, second = install("a", 1), install("b", 2)
    assert [value_with("--nvrtc", each) for each in (first, second, first)] == [1, 2, 1]
    shutil.rmtree("a")
    assert value_with("--nvrtc", second) == 2


def test_the_per_user_daemon_gives_each_environment_its_own_nvrtc(folder):
    for value, name in enumerate("ab"):
        install(name, value)
    environments = [{"PYTHONPATH": "", "VIRTUAL_ENV": str(folder / name)} for name in "aba"]
    assert [value_with(env=each) for each in environments] == [0, 1, 0]
    listed = cli_json("targets", env=environments[1])["toolchains"]
    assert [each["is_default"] for each in listed] == [False, True]


def test_a_per_user_daemon_that_was_given_its_nvrtc_keeps_to_it():
    run(BUILD / "bin/kilnd", "--detach", "--nvrtc", install("a", 1))
    assert value_with() == 1


def test_a_build_that_finds_other_headers_is_refused():
    library = changed_nvrtc("+--no-source-include")
    refused = run(BUILD / "bin/kilnd", "--nvrtc", library, "--listen", "unix:s", status=1)
    assert "the header probe failed" in refused.stderr


def test_under_kiln_run_a_refused_build_does_its_own_compiles():
    library = changed_nvrtc("+--no-source-include")
    printed, said, tally = through_kiln(library, one_compile(library))
    assert tally == (0, 0, 1) and "the header probe failed" in said[0]
    assert json.loads(printed)[0]["result"] == 0


def test_a_build_whose_pch_changes_a_result_gets_none(start):
    daemon = start("--nvrtc", changed_nvrtc("---instantiate-templates-in-pch=false"))
    assert [value_of(daemon.compile(numbered(n))) for n in range(4)] == [0, 1, 2, 3]
    assert "building a precompiled" not in daemon.log()
    reason = "a PCH changed the probe's result"
    assert reason in daemon.warnings()[0] and reason in daemon.cli("targets").stdout
    assert reason in daemon.cli("explain", write("k.cu", EMPTY_KERNEL), "-t", "sm_80").stdout


def test_with_little_address_space_the_daemon_goes_on_with_no_pch(start):
    if os.environ.get("KILN_TEST_PRELOAD"):
        pytest.skip("a sanitizer needs terabytes of address space")
    limit = 1000 << 20
    daemon = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    assert value_of(daemon.compile("#include <cuda/std/tuple>\n" + numbered(1))) == 1
    assert "ulimit -v" in daemon.warnings()[0]
