import json
import os
import signal
import stat
from pathlib import Path

import pytest
from harness import (
    BUILD,
    EMPTY_KERNEL,
    cli,
    cli_json,
    in_parallel,
    kill_and_wait,
    run,
    slow,
    wait_until,
    write,
)


@pytest.fixture(autouse=True)
def source(folder):
    write("k.cu", EMPTY_KERNEL)


def is_running(pid):
    path = Path(f"/proc/{pid}/stat")
    try:
        return ") Z" not in path.read_text()
    except OSError:
        return False


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("k.cu --target sm_80", 0, ""),
        ("k.cu --target sm_80 --block 2048", 1, "error[INVALID_BLOCK]"),
        ("k.cu --target nonsense", 1, "error[UNKNOWN_TARGET]"),
        ("k.cu --target sm_80 --device nonsense", 1, "error[UNKNOWN_TARGET]"),
        ("k.cu --target sm_80 --option=--bogus", 1, "error[INVALID_OPTION]"),
        ("k.cu --strict --option=-arch=sm_80 --emit ptx", 1, "error[INVALID_OPTION]"),
        ("k.cu --target sm_80 --smem @nothing", 1, "error[SYMBOL_NOT_FOUND]"),
        ("k.cu --target sm_80 --toolchain 9", 1, "error[UNKNOWN_TOOLCHAIN]"),
        ("k.cu --target sm_80 --block 1xx", 2, "--block"),
        ("k.cu --target sm_80 --smem -1", 2, "--smem"),
        ("k.cu --target sm_80 -o k.cu", 2, "overwrite"),
        ("missing.cu --target sm_80", 2, "missing.cu"),
        ("k.cu --target sm_80 --server unix:nothing-here", 3, "no daemon answers"),
    ],
)
def test_exit_statuses(daemon, arguments, status, words):
    assert words in daemon.cli("compile", *arguments.split(), status=status).stderr


def test_binaries_go_to_files_and_stay_out_of_json(daemon):
    printed = daemon.cli("compile", "k.cu", "-t", "sm_80,h100", "-o", "k.cubin", "--json").stdout
    for result in json.loads(printed)["results"]:
        assert result["artifact"]["binary"] == ""
        assert Path(f"k.{result['target']}.cubin").stat().st_size == int(
            result["artifact"]["binary_bytes"]
        )
    daemon.cli("compile", "-", "-t", "sm_80", "--emit", "ptx", "-o", "k.ptx", input=EMPTY_KERNEL)
    assert ".entry k" in Path("k.ptx").read_text()


def test_a_cubin_larger_than_grpcs_default_limit_arrives(daemon):
    write("big.cu", "__device__ char table[6000000] = {1};\n" + EMPTY_KERNEL)
    daemon.cli("compile", "big.cu", "-t", "sm_80", "-o", "big.cubin")
    assert Path("big.cubin").stat().st_size > 6000000


def test_explain_shows_the_key_and_what_changed(daemon):
    write("k.cu", '#include "a.h"\n' + EMPTY_KERNEL)
    write("a.h", "// explained")
    arguments = ["k.cu", "-t", "sm_80", "-DEXPLAINED", "--option=-std", "--option=c++20"]
    daemon.cli("compile", *arguments)
    printed = daemon.cli("explain", *arguments).stdout
    for words in ("cached as", "toolchain", "--std=c++20", "-DEXPLAINED", "a.h"):
        assert words in printed
    write("a.h", "// edited")
    explanation = daemon.json("explain", *arguments)["explanations"][0]
    assert (explanation["cached"], explanation["changed_files"]) == (False, ["a.h"])


def test_explain_keeps_real_folders_out_of_its_first_column(daemon):
    printed = daemon.cli("explain", "k.cu", "-t", "sm_80", "--option=-lineinfo").stdout
    assert max(len(line) - len("forgiving") for line in printed.splitlines() if "mode" in line) < 30


def test_targets_and_stats(daemon):
    printed = daemon.cli("targets").stdout
    assert "sm_90a" in printed and "RTX PRO 6000 Blackwell" in printed
    assert daemon.json("stats")["self_tests"] == "1"
    assert "sandbox" in daemon.cli("stats").stdout


def test_check_judges_a_cubin_with_no_daemon(daemon, folder):
    daemon.cli("compile", "k.cu", "-t", "sm_80", "-o", "k.cubin")
    launch = ["--smem", "131072", "--device", "a100", "--device", "a10"]
    served = daemon.result("k.cu", *launch, status=1)["verdicts"]
    assert cli_json("check", "k.cubin", *launch, status=1)["verdicts"] == served
    assert "INVALID_CUBIN" in cli("check", "k.cu", status=1).stderr
    assert not any(folder.parent.glob("run/*.sock"))


def test_native_is_the_drivers_device_with_its_own_sm_count(daemon, fake_gpus):
    launch = ["--cooperative", "--block", "1024", "--grid", "200"]
    targets = ["-t", "native:1", "-t", "h100", "-t", "native"]
    results = daemon.json("compile", "k.cu", *targets, *launch, status=1)["results"]
    assert [(r["target"], r["device"]["sm_count"]) for r in results] == [
        ("sm_86", 72),
        ("sm_90a", 132),
        ("sm_90a", 114),
    ]
    assert [r["verdicts"][0]["status"] for r in results] == ["REFUSED", "ACCEPTED", "ACCEPTED"]
    assert "there are 2" in daemon.cli("compile", "k.cu", "-t", "native:2", status=1).stderr


def test_a_driver_older_than_the_toolchain_is_named(daemon, fake_gpus):
    printed = daemon.cli("compile", "k.cu", env={"FAKE_CUDA_VERSION": "12080"}, status=1).stderr
    assert "INCOMPATIBLE_DEVICE" in printed and "R580" in printed


def test_clients_share_one_private_daemon_and_restart_it(folder):
    write("k.cu", slow(1))
    in_parallel(8, lambda _: cli("compile", "k.cu", "-t", "sm_80"))
    stats = cli_json("stats")
    assert stats["compiles"] == "1"
    (socket,) = folder.parent.glob("run/*.sock")
    assert cli("--version").stdout.split()[1] in socket.name
    assert {stat.S_IMODE(p.stat().st_mode) & 0o077 for p in (socket, socket.parent)} == {0}

    kill_and_wait(stats["pid"])
    assert cli_json("compile", "k.cu", "-t", "sm_80")["results"][0]["origin"] == "DISK"
    pid = cli_json("daemon", "status")["pid"]
    cli("daemon", "stop")
    wait_until(lambda: not is_running(pid))
    cli("daemon", "status", status=3)


def test_a_compile_survives_its_daemons_death():
    write("k.cu", slow(1))

    def act(role):
        if role == 0:
            return cli_json("compile", "k.cu", "-t", "sm_80")["results"][0]["origin"]
        wait_until(lambda: cli_json("stats")["running"] == 1)
        return os.kill(cli_json("stats")["pid"], signal.SIGKILL)

    assert in_parallel(2, act)[0] == "COMPILED"


def test_the_per_user_daemon_exits_when_idle():
    pid = cli_json("daemon", "start", env={"KILN_IDLE_EXIT": "500ms"})["pid"]
    wait_until(lambda: not is_running(pid))


def test_each_slurm_job_has_its_own_daemon_on_one_cache():
    one, two = {"SLURM_JOB_ID": "1"}, {"SLURM_JOB_ID": "2"}
    pids = [cli_json("daemon", "start", env=job)["pid"] for job in (one, two)]
    cli("compile", "k.cu", "-t", "sm_80", env=one)
    kill_and_wait(pids[0])
    assert cli_json("compile", "k.cu", "-t", "sm_80", env=two)["results"][0]["origin"] == "DISK"
    assert cli_json("stats", env=two)["pid"] == pids[1]
    cli("daemon", "stop", env=one)
    assert cli_json("daemon", "status", env=two)["pid"] == pids[1]
    cli("daemon", "stop")
    cli("daemon", "status", env=two, status=3)


def test_a_runtime_folder_that_others_can_enter_is_refused(folder):
    (folder / "open").mkdir(mode=0o755)
    assert "mode 700" in cli("stats", env={"KILN_RUNTIME_DIR": "open"}, status=3).stderr


def test_a_second_daemon_does_not_take_a_live_socket(daemon):
    refused = run(BUILD / "bin/kilnd", "--listen", daemon.address, status=1)
    assert "another daemon" in refused.stderr
    daemon.cli("health")
