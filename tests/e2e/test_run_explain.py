"""`kiln run --explain`, with a driver and a CUPTI that have no GPU behind them."""

import sys

import pytest
from gpu_binaries import fatbin
from harness import DATA, write
from kiln_run import build_c, framework, kiln_run


@pytest.fixture
def play(fake_gpus, folder):
    cupti = build_c("libcupti.so.13", (DATA / "fake_cupti.c").read_text(), "-shared")
    main = "int play(int, char**); int main(int n, char** steps) { return play(n, steps); }"
    program = build_c("program", main, cupti)

    def run_steps(*steps, **settings):
        status = 7 if "fail" in steps else 0
        _, said, tally = kiln_run([program, *steps], "--explain", status=status, **settings)
        return said, tally["refusals"]

    return run_steps


def test_a_refusal_is_explained_once_with_its_numbers(play):
    said, (error,) = play(*["100000"] * 100, "fail")
    assert said == ["kiln: cuLaunchKernel gave CUDA_ERROR_FAKE:"]
    assert (error["required"], error["limit"]) == ("101024", "49152")
    assert error["message"].startswith("tile ") and "cudaFuncSetAttribute" in str(error["fixes"])

    _, (error,) = play("opt-in=300000")
    assert (error["required"], error["limit"]) == ("301024", "232448")


def test_a_load_is_told_what_the_file_was_built_for(play, daemon):
    _, (error,) = play(f"load={fatbin(daemon, 'k.fatbin', ['sm_80'])}", "fail")
    assert (error["code"], error["names"]) == ("NO_KERNEL_IMAGE", ["sm_80"])


def test_what_a_program_recovers_from_is_said_only_if_it_fails(play):
    assert play("100000", "1000") == ([], [])
    said, _ = play("100000", "1000", "fail")
    assert said == ["kiln: before the program failed, cuLaunchKernel gave CUDA_ERROR_FAKE:"]


@pytest.mark.parametrize("env", [{"PROFILING": "1"}, {"CUDA_INJECTION64_PATH": "/other.so"}])
def test_a_cupti_that_is_taken_gets_one_line(play, env):
    (line,), refusals = play("100000", env=env)
    assert "CUPTI is taken" in line and refusals == []


@pytest.mark.parametrize("caught", [False, True])
def test_tritons_out_of_resources(caught):
    program = f"""from types import SimpleNamespace as Fields
from triton.runtime.errors import OutOfResources
def _init_handles(self):
    raise OutOfResources(147456, 101376, "shared memory")
try:
    _init_handles(Fields(metadata=Fields(name="matmul", target=Fields(arch=89))))
except {"OutOfResources" if caught else "KeyError"}:
    pass
"""
    command = [sys.executable, write("job.py", program)]
    _, _, tally = kiln_run(command, "--explain", env=framework("triton-current"), status=1 - caught)
    found = [(error["required"], "sm_80" in error["fits_on"]) for error in tally["refusals"]]
    assert found == ([] if caught else [("147456", True)])
