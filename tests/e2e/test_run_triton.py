"""`kiln run` with real Triton. Each run has an empty cache folder of its own."""

import json
import os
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
each_release = pytest.mark.parametrize("release", ["3.2", "newest"])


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
    warm = job(*steps, release=release, flags=["--require-hit=all"], CC="false")
    assert plain["results"] == cold["results"] == warm["results"]
    assert sorted(plain["built"]) == ["kernel"] * 4 + ["timing"] * 3
    assert (cold["built"], warm["built"]) == (plain["built"], [])
    assert cold["said"] == warm["said"] == []
    assert counts(cold["tally"], "triton") == (4, 0, 0)
    assert counts(cold["tally"], "triton", OTHERS) == (4, 0)
    # Only the configuration that won is needed.
    assert counts(warm["tally"], "triton") == (0, 2, 0)
    assert counts(warm["tally"], "triton", OTHERS) == (0, 4)


@each_release
def test_a_global_that_tritons_key_leaves_out_is_keyed(release):
    changes = [{}, {"SCALE": "2"}, {"OFFSET": "5"}, {}]
    runs = [job("with_globals", release=release, **change) for change in changes]
    assert [each["built"] for each in runs] == [["kernel"]] * 3 + [[]]


def test_a_dump_that_was_asked_for_is_made_each_time():
    for _ in range(2):
        assert job("kernel", release="newest", MLIR_ENABLE_DUMP="1")["built"] == ["kernel"]


def test_tunings_are_not_shared_across_gpus_or_constants_nor_against_the_users_will(fake_gpus):
    job("tuned", release="newest")
    for step, settings in [
        ("tuned", {"DEVICE": "1"}),
        ("tuned:2", {}),
        ("tuned:1:own", {}),
        ("tuned", {"TRITON_CACHE_AUTOTUNING": "0"}),
    ]:
        assert job(step, release="newest", **settings)["built"].count("timing") == 3, (
            step,
            settings,
        )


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
        assert (done["built"], counts(done["tally"], "triton")) == (["kernel"], (0, 0, 0))


def test_a_hit_fills_the_users_folder_and_another_ptxas_misses():
    job("kernel")
    assert job("kernel", TRITON_CACHE_DIR="mine")["built"] == []
    alone = run(*JOB, "kernel", env=variables(TRITON_CACHE_DIR="mine"))
    assert json.loads(alone.stdout)["built"] == []
    real = Path(
        framework("triton-3.2")["PYTHONPATH"].split(":")[0], "triton/backends/nvidia/bin/ptxas"
    )
    other = write("ptxas", f'#!/bin/sh\n[ "$1" != --version ] || echo other\nexec {real} "$@"\n')
    other.chmod(0o755)
    # As Inductor does, once Triton has noted the version of its own.
    late = f"import os, runpy, sys, triton.backends.nvidia.compiler as c; c.get_ptxas_version(); os.environ['TRITON_PTXAS_PATH'] = '{other.absolute()}'; sys.argv = ['', 'kernel']; runpy.run_path('{JOB[1]}', run_name='__main__')"  # noqa: E501
    assert counts(kiln_run([sys.executable, "-c", late], env=variables())[2], "triton") == (1, 0, 0)


def test_four_cold_ranks_build_and_time_everything_once(fake_gpus):
    ranks = in_parallel(4, lambda _: job("tuned", "kernel:5"))
    assert (
        sorted(each for rank in ranks for each in rank["built"]) == ["kernel"] * 4 + ["timing"] * 3
    )
    assert all(rank["results"] == ranks[0]["results"] for rank in ranks)


def test_a_compile_that_fails_holds_up_nobody():
    write("linger", "")
    first = started("failing")
    wait_until(Path("failed").exists)
    second = started("failing")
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
    assert counts(done["tally"], "triton") == (0, 0, 2)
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
    assert cli_json("warm", "recording")["entries_stored"] == 2
    warm = job("kernel", "launcher", flags=["--require-hit=all"])
    assert (warm["results"], warm["built"]) == (cold["results"], [])

    next(Path("recording/files").iterdir()).write_text("changed")
    assert "has changed since it was recorded" in cli("warm", "recording", status=2).stderr
