"""`kiln run` with real Triton. Each run has an empty cache folder of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, GUEST_ENV, ROOT, cli, cli_json, in_parallel, run, wait_until, write
from kiln_run import counts, framework, kiln_run

JOB = [sys.executable, str(ROOT / "tests/triton_job.py")]
OTHERS = ("other_builds", "other_hits")
each_release = pytest.mark.parametrize("release", ["3.2", "current"])


def variables(release="3.2", **more):
    folder = tempfile.mkdtemp(dir=".")
    return {**framework(f"triton-{release}"), "TRITON_CACHE_DIR": folder, **more}


def job(*steps, flags=(), **settings):
    printed, said, tally = kiln_run([*JOB, *steps], *flags, env=variables(**settings))
    return {**json.loads(printed), "said": said, "tally": tally}


def started(*steps, **settings):
    return subprocess.Popen(
        [BUILD / "bin/kiln", "run", "--", *JOB, *steps],
        env={**os.environ, **GUEST_ENV, **variables(**settings)},
        stdout=subprocess.PIPE,
        start_new_session=True,
    )


@each_release
def test_kernels_launchers_and_tunings_start_warm(release, fake_gpus):
    steps = ["kernel:7", "launcher", "tuned"]
    plain = json.loads(run(*JOB, *steps, env=variables(release, **GUEST_ENV)).stdout)
    cold = job(*steps, release=release)
    warm = job(*steps, release=release, flags=["--require-hit=all"])
    assert plain["results"] == cold["results"] == warm["results"]
    assert sorted(plain["built"]) == ["kernel"] * 4 + ["timing"] * 3
    assert (cold["built"], warm["built"]) == (plain["built"], [])
    assert cold["said"] == warm["said"] == []
    assert counts(cold["tally"], "triton") == (4, 0, 0)
    assert (counts(cold["tally"], "cxx"), counts(warm["tally"], "cxx")) == ((1, 0, 0), (0, 1, 0))
    # Three timings, and Triton's hash of itself.
    assert counts(cold["tally"], "triton", OTHERS) == (4, 0)
    assert counts(warm["tally"], "triton") == (0, 4, 0)
    assert counts(warm["tally"], "triton", OTHERS) == (0, 4)


def test_tritons_hash_of_itself_does_not_pass_for_a_kernel():
    command, own_cache = [*JOB, "kernel:7"], variables(**GUEST_ENV)
    kiln_run(command, env=own_cache)
    for flag in ("--require-hit", "--require-hit=triton"):
        _, (line,), tally = kiln_run(command, flag, env=own_cache, status=1)
        assert "compile was intercepted" in line and counts(tally, "triton", OTHERS) == (0, 1)
    said = cli("run", "--verify", "--", *command, env=own_cache).stderr
    assert "no compile was verified" in said
    said = cli("run", "--record", "recording", "--", *command, env=own_cache).stderr
    assert "no compile was recorded" in said


def test_a_hit_has_the_programs_own_path_unless_the_source_is_generated(monkeypatch):
    monkeypatch.setenv("TMPDIR", tempfile.mkdtemp(dir=Path.cwd()))
    own = [str(Path(name, "model.py").absolute()) for name in ("mine", "thé other's")]
    done = job(*(f"located:{path}" for path in own), release="current")
    assert done["built"] == ["kernel"] * 2
    assert done["results"][0] == [own[0]] and "other" in done["results"][1][0]

    # Each pair is one kernel in two places.
    by_hash = "ab/cab" + "a" * 49 + ".py"
    pairs = ["$TMPDIR/{}.py", "$TMPDIR/é{}/k.py", "deep/{}/" + by_hash]
    steps = [f"located:{pair.format(place)}" for pair in pairs for place in "12"]
    steps.append("located:$TORCHINDUCTOR_CACHE_DIR/k.py")
    assert job(*steps, TORCHINDUCTOR_CACHE_DIR="first")["built"] == ["kernel"] * 4
    assert job(steps[-1], TORCHINDUCTOR_CACHE_DIR="second")["built"] == []


@each_release
def test_checkouts_share_kernels_under_base_dir(release, monkeypatch):
    top = Path.cwd()
    for checkout, expected in [("one", ["kernel"]), ("two", [])]:
        (top / checkout).mkdir()
        monkeypatch.chdir(top / checkout)
        done = job("located:src/model.py", release=release, flags=["--base-dir", top])
        assert (done["results"], done["built"]) == ([["src/model.py"]], expected)


def test_a_launcher_misses_only_after_its_header_has_changed():
    assert counts(job("launchers:1:2", release="current")["tally"], "cxx") == (2, 0, 0)
    done = job("launchers:1:3", release="current")
    assert [miss["changed"][0] for miss in done["tally"]["misses"]] == ["headers/value.h"]
    assert (done["results"], counts(done["tally"], "cxx")) == ([["1 0", "3 1"]], (1, 1, 0))


def test_tritons_hash_of_itself_follows_its_files():
    installed = Path(framework("triton-current")["PYTHONPATH"].split(":")[0], "triton")
    shutil.copytree(installed, "copy/triton", copy_function=os.symlink)
    command = [sys.executable, "-c", "import triton; print(triton.runtime.cache.triton_key())"]
    before = kiln_run(command, env={"PYTHONPATH": "copy"})[0]
    write("copy/triton/backends/nvidia/more.py", "")
    plain = run(*command, env={"PYTHONPATH": "copy"}).stdout
    assert before != plain == kiln_run(command, env={"PYTHONPATH": "copy"})[0]


def test_verify_passes_over_temporary_folders_and_timings(fake_gpus):
    steps = ["located:$TMPDIR/k.py", "launcher", "tuned:1:{}"]
    for last, flags in [(1, []), (3, ["--verify"])]:
        folder = tempfile.mkdtemp(dir=Path.cwd())
        done = job(*(step.format(last) for step in steps), flags=flags, TMPDIR=folder)
    # These are four kernels, the launcher, Triton's hash of itself and two of three timings.
    assert (done["tally"]["verified"], done["tally"]["differences"]) == (8, 0)
    assert [each["name"] for each in done["tally"]["uncompared"]] == ["timing of fill"]


@each_release
def test_the_third_run_launches_only_the_winner(release, fake_gpus):
    runs = [job("tuned", "launched_warps", release=release) for _ in range(3)]
    assert [each["results"][1] for each in runs] == [[1, 2, 8], [1, 2, 8], [8]]


def test_a_bad_moment_does_not_decide_the_next_run(fake_gpus):
    bad = job("tuned:1:100", "tuned:2:killed", "tuned:3:5.3", release="current")
    assert [warps for warps, _ in bad["results"]] == [2, 2, 2]
    # A timing that is far off is measured again and replaced. One that is a little off is ignored.
    for timings in (2, 0):
        quiet = job("tuned:1", "tuned:2", "tuned:3:4.8", release="current")
        assert [warps for warps, _ in quiet["results"]] == [8, 8, 8]
        assert quiet["built"].count("timing") == timings


def test_a_timing_belongs_to_the_kernel_that_was_timed(fake_gpus):
    assert job("strided:4097", release="current")["results"] == [8]
    assert job("strided:4096", release="current")["results"] == [4]


def test_a_dump_that_was_asked_for_is_made_each_time():
    for _ in range(2):
        assert job("kernel", release="current", MLIR_ENABLE_DUMP="1")["built"] == ["kernel"]


def test_tunings_are_not_shared_across_gpus_or_constants_nor_against_the_users_will(fake_gpus):
    job("tuned", release="current")
    for step, settings, cause in [
        ("tuned", {"DEVICE": "1"}, ("gpu_changed", "the GPU")),
        ("tuned:2", {}, ("option_changed", "VALUE")),
        ("tuned:1:1:own", {}, ("unsupported",)),
        ("tuned", {"TRITON_CACHE_AUTOTUNING": "0"}, ("switched_off",)),
    ]:
        done = job(step, release="current", **settings)
        assert done["built"].count("timing") == 3, (step, settings)
        assert {(miss["reason"], *miss["changed"]) for miss in done["tally"]["misses"]} == {cause}


@each_release
def test_the_users_own_manager_and_switches_win(release):
    job("kernel", release=release)
    write("own.py", "from triton.runtime.cache import FileCacheManager as F\nclass Own(F): pass\n")
    path = framework(f"triton-{release}")["PYTHONPATH"] + ":."
    for settings in [
        {"TRITON_CACHE_MANAGER": "own:Own", "PYTHONPATH": path},
        {"TRITON_ALWAYS_COMPILE": "1"},
        {"flags": ["--tools", "NVRTC, jax"]},
    ]:
        done = job("kernel", release=release, **settings)
        assert (done["built"], done["said"]) == (["kernel"], [])
        assert counts(done["tally"], "triton") == (0, 0, 1)


def test_a_hit_fills_the_users_folder_and_a_ptxas_that_is_a_script_is_not_served():
    job("kernel")
    assert job("kernel", TRITON_CACHE_DIR="mine")["built"] == []
    alone = run(*JOB, "kernel", env=variables(TRITON_CACHE_DIR="mine"))
    assert json.loads(alone.stdout)["built"] == []
    real = Path(
        framework("triton-3.2")["PYTHONPATH"].split(":")[0], "triton/backends/nvidia/bin/ptxas"
    )
    script = write("ptxas", f'#!/bin/sh\nexec {real} $MORE_OPTIONS "$@"\n')
    script.chmod(0o755)
    done = job("kernel", TRITON_PTXAS_PATH=str(script.absolute()))
    assert counts(done["tally"], "triton") == (0, 0, 1) and "is a script" in done["said"][0]


def test_four_cold_ranks_build_and_time_everything_once(fake_gpus):
    ranks = in_parallel(4, lambda _: job("tuned", "kernel:5"))
    assert (
        sorted(each for rank in ranks for each in rank["built"]) == ["kernel"] * 4 + ["timing"] * 3
    )
    assert all(rank["results"] == ranks[0]["results"] for rank in ranks)


def test_a_compile_that_fails_holds_up_nobody():
    write("linger", "")
    first = started("failing", release="current")
    wait_until(Path("failed").exists)
    second = started("failing", release="current")
    Path("failed").unlink()
    wait_until(Path("failed").exists)
    Path("linger").unlink()
    assert (first.wait(60), second.wait(60)) == (0, 0)


@pytest.mark.parametrize("victim", ["holder", "daemon", "kiln run"])
def test_a_death_strands_no_rank(victim):
    holder = started("kernel", STALL="stalled")
    rank = int(wait_until(lambda: Path("stalled").exists() and Path("stalled").read_text()))
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(job, "kernel")
        wait_until(lambda: cli_json("stats")["calls"] == 3)
        pids = {"holder": rank, "daemon": cli_json("stats")["pid"], "kiln run": holder.pid}
        os.kill(pids[victim], signal.SIGKILL)
        assert waiter.result(60)["built"] == ["kernel"]
    Path("stalled").unlink()
    assert holder.wait(60) == (0 if victim == "daemon" else -signal.SIGKILL)
    assert job("kernel")["built"] == []


def test_a_caller_with_no_role_hits_compiles_its_misses_and_is_told_once(start):
    daemon = start("--token-file", write("tokens", "writes writer\nreads\n"))
    job("kernel", KILN_SERVER=daemon.address, KILN_TOKEN="writes")
    for _ in range(2):
        done = job("kernel", "kernel:2", "kernel:3", KILN_SERVER=daemon.address, KILN_TOKEN="reads")
        assert counts(done["tally"], "triton") == (2, 1, 0)
        (line,) = done["said"]
        assert "writer role" in line


def test_with_no_daemon_it_compiles_as_before_and_says_so_once():
    done = job("kernel", "kernel:2", KILN_SERVER="unix:nothing")
    # The third is Triton's hash of itself.
    assert counts(done["tally"], "triton") == (0, 0, 3)
    (line,) = done["said"]
    assert "Triton compiles by itself: no daemon answers" in line


def test_a_recording_warms_a_daemon_that_opts_in(monkeypatch):
    job("kernel")
    cold = job("kernel", "launcher", flags=["--record", "recording"])
    cli("daemon", "stop")
    monkeypatch.setenv("KILN_CACHE", str(Path("other.db").absolute()))
    assert "--trust-caller-entries" in cli("warm", "recording", status=1).stderr
    cli("daemon", "stop")
    monkeypatch.setenv("KILN_TRUST_CALLER_ENTRIES", "1")
    # These are the kernel, Triton's hash of itself, and the launcher with its manifest.
    assert cli_json("warm", "recording")["entries_stored"] == 4
    warm = job("kernel", "launcher", flags=["--require-hit=all"])
    assert (warm["results"], warm["built"]) == (cold["results"], [])

    next(Path("recording/files").iterdir()).write_text("changed")
    assert "has changed since it was recorded" in cli("warm", "recording", status=2).stderr
