"""The tuners of Triton's libraries under `kiln run`. Each run has an empty cache folder."""

import json
import sys
import tempfile

import pytest
from harness import ROOT, write
from kiln_run import framework, kiln_run

pytestmark = pytest.mark.usefixtures("fake_gpus")
ALL = [1, 2, 4, 8]


def tune(*steps, flags=(), **variables):
    """Gives the result of each step of triton_tuner_job.py."""
    command = [sys.executable, ROOT / "tests/triton_tuner_job.py", *map(json.dumps, steps)]
    variables |= framework("triton-current")
    variables.setdefault("TRITON_CACHE_DIR", tempfile.mkdtemp(dir="."))
    printed, _, tally = kiln_run(command, *flags, env=variables)
    assert tally["fall_backs"] == 0
    return json.loads(printed.splitlines()[-1])


def each(field, results):
    return [result[field] for result in results]


def test_a_librarys_own_code_runs_and_its_calls_of_do_bench_are_served():
    calls = {"wrapper": 4, "partial": 0, "best of two": 4, "own run": 0, "own bench": 4}
    # The first three differ only in how they call do_bench, so they must not share timings.
    steps = [{"kind": kind, "n": n} for kind, n in zip(calls, [2, 2, 2, 3, 5], strict=True)]
    cold, warm = tune(*steps), tune(*steps, flags=["--require-hit"])
    assert each("timed", cold) == [ALL] * 5
    assert each("timed", warm) == [[]] * 5
    assert each("chosen", cold) == each("chosen", warm) == [8] * 5
    assert each("calls", cold) == each("calls", warm) == list(calls.values())


def test_losers_are_left_out_once_two_runs_have_agreed_and_while_the_winner_holds():
    # Each step has its own `n`, and so its own sweep. The first two runs may meet a bad moment.
    def steps(*changes):
        return [{"n": 2 + n, **change} for n, change in enumerate(changes)]

    busy, failing = {"clock": [[8, 20.0]]}, {"warps": [16, 2, 8]}
    first = tune(*steps({}, busy, {}, {}, failing), {"n": 2})
    second = tune(*steps({}, {}, busy, {}, failing), flags=["--require-hit"])
    # The process that took a timing does not confirm it.
    assert second[0]["launched"] == ALL
    assert (each("chosen", first), each("chosen", second)) == ([8, 2, 8, 8, 8, 8], [8, 8, 2, 8, 8])

    third = tune(*steps({}, {}, {}, busy, failing), flags=["--require-hit"])
    assert each("chosen", third) == [8, 8, 8, 2, 8]
    assert each("launched", third) == [[8], [2, 8], [2, 8], ALL, [8]]
    assert each("calls", third) == [4, 4, 4, 4, 3]

    # An edit that Triton's own key overlooks, and an argument with another alignment.
    edited = {"n": 2, "value": 2, "clock": [[4, 0.5]]}
    fourth = tune(edited, {"n": 3}, {"n": 4, "address": 4, "clock": [[4, 0.5]]})
    assert (each("chosen", fourth), each("launched", fourth)) == ([4, 8, 4], [ALL, [8], ALL])


def test_an_edit_that_changes_only_a_loser_lets_it_win():
    kernels = [
        "from_class",
        "from_module",
        "from_heuristic",
        "from_function",
        "from_global",
        "fill",
    ]
    steps = [{"kernel": name, "warps": [4, 8]} for name in kernels]
    for _ in range(2):
        tune(*steps)
    unchanged = tune(*steps)
    edits = [{"of_loser": 2}] * 5 + [{"blocks_of_loser": 2}]
    edited = [step | edit | {"clock": [[4, 0.5]]} for step, edit in zip(steps, edits, strict=True)]
    assert each("chosen", tune(*edited)) == [4] * 6
    # Kiln cannot see what a function reads that runs in Python.
    assert each("launched", unchanged) == [[8], [8], [8], [4, 8], [8], [8]]


def test_a_global_that_a_local_variable_hides_does_not_keep_the_losers_in():
    runs = [tune({"kernel": "with_locals"}) for _ in range(3)]
    assert each("launched", runs[-1]) == [[8]]


def test_a_stale_kernel_in_tritons_own_folder_confirms_no_timing():
    step = {"kernel": "from_module", "warps": [4, 8]}
    for of_loser in (1, 2):
        tune(step | {"of_loser": of_loser}, TRITON_CACHE_DIR="kept")
    assert each("chosen", tune(step | {"of_loser": 2, "clock": [[4, 0.5]]})) == [4]


def test_no_loser_is_left_out_that_would_run_a_hook_or_print():
    plain, printing = ({"kernel": name, "warps": [4, 8]} for name in ("from_module", "printing"))
    for _ in range(2):
        tune(plain, printing)
    places = ["config", "pre_hook", "post_hook", "kernel", "launch", "compile"]
    results = tune(*(plain | {"hook": place} for place in places), printing, plain)
    assert each("launched", results) == [[4, 8]] * 7 + [[8]]
    assert each("timed", results) == [[]] * 8


def test_a_caller_with_no_role_passes_require_hit_when_it_confirms_timings(start):
    daemon = start("--token-file", write("tokens", "writes writer\nreads\n"))
    step = {"warps": [4, 8]}
    tune(step, KILN_SERVER=daemon.address, KILN_TOKEN="writes")
    (read,) = tune(step, flags=["--require-hit"], KILN_SERVER=daemon.address, KILN_TOKEN="reads")
    assert (read["launched"], read["timed"]) == ([4, 8], [])


def test_clear_losers_are_timed_briefly_and_a_brief_timing_never_wins():
    # The first timing is always a full one. Two warps are the best so far, but lose in the end.
    clock = [[1, 1.5], [2, 1.0], [4, 0.52], [8, 0.5]]
    default = {"kind": "default", "clock": clock}
    # A program's own benchmarker may use a timing for more than the choice.
    first = tune(default, {"clock": clock, "n": 2})
    assert (each("timed", first), each("chosen", first)) == ([[1, 4, 8], ALL], [8, 8])
    assert each("timed", tune(default, flags=["--require-hit"])) == [[]]
    (fewer,) = tune(default | {"warps": [2, 1]})
    assert (fewer["timed"], fewer["chosen"]) == ([2], 2)


def test_a_gpu_that_slows_down_does_not_favour_the_configurations_that_come_first():
    # Eight warps come last and are 4% faster, which is less than the GPU loses in one full timing.
    step = {"kind": "default", "clock": [[1, 0.54], [2, 1.0], [4, 0.52], [8, 0.5]], "drift": 0.5}
    assert each("chosen", tune(step)) == [8]


def test_an_error_in_the_final_reaches_the_program_and_frees_its_tensors():
    step = {"kind": "default", "clock": [[1, 1.5], [2, 1.0], [4, 0.52], [8, 0.5]]}
    failed, later = tune(step | {"max_launches": 50}, step | {"n": 2})
    assert (failed, later["chosen"]) == ({"failed": True, "holds_tensor": False}, 8)
