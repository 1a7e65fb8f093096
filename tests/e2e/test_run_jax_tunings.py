"""XLA's tunings under `kiln run`, with the real JAX and a stand-in for a GPU's compiler."""

import json
import os
import sys
from pathlib import Path

from harness import ROOT, Release, write
from kiln_run import OTHERS, counts, framework, kiln_run


def run_job(*steps, **variables):
    command = [sys.executable, ROOT / "tests/xla_tuning_job.py", *map(json.dumps, steps)]
    # The key covers the ptxas that is first on PATH, so that must not be this machine's own.
    path = f"{Release('13.0').folder}/nvidia/cu13/bin:{os.environ['PATH']}"
    return kiln_run(command, env=framework("jax") | {"PATH": path} | variables)


def tuned_in(*steps, **variables):
    """For each step of xla_tuning_job.py, the fusions that Kiln did not have."""
    printed, said, tally = run_job(*steps, **variables)
    assert said == []
    return json.loads(printed), counts(tally, "jax", OTHERS) if tally["tools"].get("jax") else None


def test_only_new_fusions_are_tuned_and_failures_and_other_gpus_are_kept_out():
    failed_compile = {"fusions": ["c"], "fails": True}
    failed_tuning = {"fusions": ["failure", "d"], "suffix": ".textproto"}
    first = tuned_in({"fusions": ["a", "b"]}, failed_compile, failed_tuning)
    assert first == ([["a", "b"], ["c", "failed"], ["failure", "d"]], (3, 0))
    steps = [{"fusions": ["a", "b", "c"]}, {"fusions": ["a"], "gpu": "H200"}, failed_tuning]
    assert tuned_in(*steps) == ([["c"], ["a"], ["failure"]], (2, 3))


def test_other_flags_miss_and_a_folder_that_the_program_names_is_left_alone(folder):
    step = {"fusions": ["a"]}
    tuned_in(step)
    assert tuned_in(step, XLA_FLAGS="--xla_gpu_deterministic_ops=true")[0] == [["a"]]
    assert tuned_in(step, JAX_ENABLE_COMPILATION_CACHE="0")[0] == [["a"]]
    named = f"--xla_gpu_per_fusion_autotune_cache_dir={folder}/own"
    assert tuned_in(step, XLA_FLAGS=named)[0] == [["a"]]
    assert Path("own/device/a.pb").exists()


def test_jaxs_own_folder_is_asked_first_and_is_filled():
    kept = Path("jax/xla_gpu_per_fusion_autotune_cache_dir/device")
    kept.mkdir(parents=True)
    (kept / "a.pb").write_text("a { H100 }")
    own = {"fusions": ["a", "b", "c"], "own_folder": "jax"}
    assert tuned_in({"fusions": ["b"]}, own) == ([["b"], ["c"]], (2, 1))
    assert sorted(file.name for file in kept.iterdir()) == ["a.pb", "b.pb", "c.pb"]
    # Nothing says how the files in that folder were made, so Kiln does not store them.
    assert tuned_in({"fusions": ["a", "c"]})[0] == [["a"]]


def test_nothing_is_served_if_ptxas_is_a_script(folder):
    write("ptxas", "#!/bin/sh\n").chmod(0o755)
    for _ in range(2):
        printed, said, _ = run_job({"fusions": ["a"]}, PATH=f"{folder}:{os.environ['PATH']}")
        assert json.loads(printed) == [["a"]] and f"{folder}/ptxas is a script" in said[0]
