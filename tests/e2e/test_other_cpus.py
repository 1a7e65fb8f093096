"""What Kiln does about machines with another kind of CPU, such as a GB200's.

Under `setarch linux32`, a process is told that it has another kind of CPU than this machine's."""

import platform
from pathlib import Path

import pytest
from harness import BUILD, GUEST_ENV, RELEASE, numbered, proto, run, write
from kiln_run import OTHER, one_compile

ELSEWHERE = ("setarch", "linux32")
HERE = platform.machine()


@pytest.fixture(scope="module")
def other_cpu():
    found = run(*ELSEWHERE, "uname", "-m", status=None)
    if found.returncode != 0:
        pytest.skip("setarch is not allowed here")
    return found.stdout.strip()


def notes_in(result):
    return [line for line in result.stderr.splitlines() if line.startswith("note:")]


@pytest.mark.skipif(HERE == "aarch64", reason="there is nothing to say on such a machine")
def test_warming_for_a_gpu_that_comes_with_an_arm_cpu_says_so(daemon):
    write("k.cu", numbered(1))
    write("warm.toml", '[[kernel]]\nsource = "k.cu"\n')
    (note,) = notes_in(daemon.cli("warm", "warm.toml", "-t", "gb200,b200,gh200"))
    assert "GB200 and GH200 come with an Arm CPU" in note and HERE in note
    assert notes_in(daemon.cli("warm", "warm.toml", "-t", "b200,sm_90")) == []
    assert notes_in(daemon.cli("warm", "warm.toml", "-t", "gb200", "-o", "binaries")) == []

    record(daemon)
    assert notes_in(daemon.cli("warm", "recording")) == []
    (note,) = notes_in(daemon.cli("warm", "recording", "-t", "gb200"))
    assert "GB200 comes with an Arm CPU" in note


def record(daemon, *prefix):
    command = (
        "run",
        "--server",
        daemon.address,
        "--nvrtc",
        RELEASE.library,
        "--record",
        "recording",
    )
    run(*prefix, BUILD / "bin/kiln", *command, "--", *one_compile(RELEASE.library), env=GUEST_ENV)


def test_a_recording_from_another_kind_of_cpu_says_so(daemon, other_cpu):
    record(daemon, *ELSEWHERE)
    (note,) = notes_in(daemon.cli("warm", "recording"))
    assert f"recorded on {other_cpu}, and this machine is {HERE}" in note


def test_an_export_from_another_kind_of_cpu_says_so_and_so_does_the_miss(start, other_cpu):
    maker = start("--nvrtc", OTHER.library, prefix=ELSEWHERE)
    maker.compile(numbered(1), strict=True, program={"options": ["-arch=sm_80"]})
    maker.cli("cache", "export", "export.kiln")
    assert start("--read-only-cache", "export.kiln", prefix=ELSEWHERE).warnings() == []

    baked, importing = start("--read-only-cache", "export.kiln"), start()
    importing.cli("cache", "import", "export.kiln")
    for daemon in (baked, importing):
        (warning,) = daemon.warnings()
        assert f"made_on={other_cpu} this_cpu={HERE}" in warning
    result = baked.compile(numbered(1), strict=True, program={"options": ["-arch=sm_80"]})
    miss = baked.stub.ExplainMiss(proto().ExplainMissRequest(entry_id=result.raw.entry_id)).miss
    assert miss.changed[:2] == ["NVRTC", "the kind of CPU"]


@pytest.mark.parametrize(("mebibytes", "used"), [(2, True), (512, False)])
def test_workers_use_huge_pages_only_if_those_are_small(start, mebibytes, used):
    folder = Path("/sys/kernel/mm/transparent_hugepage")
    # The daemon gets a mount namespace of its own, in which that folder gives this size.
    size = write("size", f"{mebibytes << 20}\n").absolute()
    script = f'mount --bind "{size}" {folder}/hpage_pmd_size && exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-c", script, "sh")
    if run(*prefix, "true", status=None).returncode != 0:
        pytest.skip("there are no huge pages here, or mount namespaces are not allowed")
    daemon = start(prefix=prefix)
    daemon.compile(numbered(1))
    if daemon.json("targets")["toolchains"][0]["no_pch_reason"]:
        pytest.skip("this NVRTC has no heap for precompiled headers")
    worker = Path(f"/proc/{daemon.workers()[0]}")
    assert (" hg" in (worker / "smaps").read_text()) == used
    assert used or "THP_enabled:\t0" in (worker / "status").read_text()
