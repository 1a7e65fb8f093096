"""XLA's tunings under `kiln run`, with the real JAX and a stand-in for a GPU's compiler."""

import json
import sys
from pathlib import Path

from harness import ROOT
from kiln_run import OTHERS, counts, framework, kiln_run


def tuned_in(*steps, **variables):
    """For each step of xla_tuning_job.py, the fusions that Kiln did not have."""
    command = [sys.executable, ROOT / "tests/xla_tuning_job.py", *map(json.dumps, steps)]
    printed, said, tally = kiln_run(command, env=framework("jax") | variables)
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
