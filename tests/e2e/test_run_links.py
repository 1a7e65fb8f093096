"""`kiln run` and nvJitLink: each link is what the real library gives in a fresh process."""

import json
import os
import random
import shutil
import sys
from pathlib import Path

import direct_nvjitlink
import pytest
from harness import BUILD, GUEST_ENV, RELEASE, Daemon, Release, cli, in_parallel, run, write
from kiln_run import OTHER, build_c, kiln_run
from link_inputs import GREEDY_OPERATOR, KERNEL, make_binaries, make_object_and_archive, operator

pytestmark = pytest.mark.compat
ARCH = "-arch=sm_80"
HAS_FATBIN = RELEASE.version >= (12, 4)
CASES = [
    "k.cubin op.cubin",
    "k.ptx logs file:op.ptx",
    "op.ptx",
    "file:k.cubin unnamed:op.cubin -maxrregcount=32",
    "-lto k.ltoir op.ltoir",
    "-lto -ptx k.ltoir op.ltoir",
    "-lto -O0 k.ltoir op.cubin",
    "-lto -split-compile=2 k.ltoir op.ltoir",
    "-verbose k.ptx logs op.cubin",
    "-lineinfo k_lines.ptx op.ptx",
    "-lto -g k_lines.ltoir op.ltoir",
    "",
    # These fail, and some would spoil the next link in a process.
    "rejected.ptx logs k.cubin",
    "k.cubin",
    "k.cubin greedy.cubin",
    "-lto unnamed:k.ltoir",
    "-lto k.ltoir op.ltoir op.ltoir",
    "k.cubin op.cubin op.cubin",
    "k.cubin other.cubin logs op.cubin",
    "k.ltoir op.cubin",
    "junk.ptx junk.ltoir",
    "-nonsense k.cubin",
    *(["any:k.ptx any:op.fatbin", "k.cubin op.o", "k.cubin file:op.a"] if HAS_FATBIN else []),
]


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("binaries"), Path.cwd()
    os.chdir(folder)
    with Daemon() as daemon:
        make_binaries(daemon, "k", KERNEL)
        make_binaries(daemon, "k_lines", KERNEL, "--option=-lineinfo")
        make_binaries(daemon, "op", operator(2))
        make_binaries(daemon, "greedy", GREEDY_OPERATOR, kinds=["cubin"])
        make_binaries(daemon, "other", operator(2), target="sm_90", kinds=["cubin"])
        if HAS_FATBIN:
            make_binaries(daemon, "op", operator(2), kinds=["fatbin"])
            make_object_and_archive("op")
    write("rejected.ptx", Path("op.ptx").read_text().replace("ret;", "nonsense;"))
    for name in ("junk.ptx", "junk.ltoir"):
        write(name, "junk")
    os.chdir(before)
    return folder


@pytest.fixture(autouse=True)
def inputs(folder, binaries):
    shutil.copytree(binaries, folder, dirs_exist_ok=True)


def driver(*cases, library=RELEASE.linker):
    words = [[ARCH, *case.split()] for case in cases]
    return [sys.executable, direct_nvjitlink.__file__, library, json.dumps(words)]


def alone(case):
    return run(*driver(case), env=GUEST_ENV).stdout


def served(command, *flags, **settings):
    """What it printed; its links, hits and fall-backs; and the whole of Kiln's last line."""
    printed, _, tally = kiln_run(command, *flags, **settings)
    own = tally["tools"]["nvjitlink"]
    return printed, (own["compiles"], own["hits"], own["fall_backs"]), tally


def test_each_link_is_that_of_a_fresh_process_whatever_came_before():
    def in_fresh_process(case):
        runs = [run(*driver(case), env=GUEST_ENV, status=None).stdout for _ in range(2)]
        return runs[0] if runs[0] == runs[1] else ""

    fresh = in_parallel(len(CASES), lambda n: in_fresh_process(CASES[n]))
    expected = {case: printed for case, printed in zip(CASES, fresh, strict=True) if printed}
    # On some failures, early releases crash or give bytes that they never wrote.
    assert len(expected) == len(CASES) or (RELEASE.version < (12, 4) and len(expected) > 10)
    links = sum(len(json.loads(line)[1]) > 2 for line in expected.values())
    for seed in range(3):
        order = random.Random(seed).sample(list(expected), len(expected))
        printed, counts, tally = served(driver(*order), "--verify")
        assert printed.splitlines(keepends=True) == [expected[case] for case in order]
        assert (tally["verified"], tally["differences"]) == (links, 0)
        assert counts == (0, links, 0) if seed else counts[0] >= links - 2
        assert (tally["compiles"], tally["hits"]) == counts[:2]
        cli("daemon", "stop")


def test_a_changed_source_file_changes_line_information_as_it_would_have(binaries):
    case = "-lineinfo k_lines.ptx op.ptx"
    for time in (1000, 2000):
        os.utime(binaries / "k_lines.cu", (time, time))
        assert served(driver(case))[0] == alone(case)


@pytest.mark.skipif(RELEASE.version < (12, 4), reason="early releases crash on such calls")
@pytest.mark.parametrize(
    ("case", "flags"),
    [
        ("k.ptx op.ptx", ["--server", "unix:nothing"]),
        ("k.cubin file:absent.cubin op.cubin", []),
        ("k.cubin get op.cubin", []),
        ("k.ptx op.ptx -Xptxas=--options-file=ptxas.options", []),
    ],
)
def test_what_cannot_be_served_goes_to_the_real_library_with_all_that_came_before(case, flags):
    write("ptxas.options", "-O0")
    printed, counts, _ = served(driver(case), *flags)
    assert (printed, counts) == (alone(case), (0, 0, 1))


def test_a_linked_program_loads_and_is_served_by_its_own_release():
    source = """
      #include <stdio.h>
      #include <nvJitLink.h>
      int main() {
        const char* arch = "-arch=sm_80";
        nvJitLinkHandle link;
        size_t size = 0;
        nvJitLinkCreate(&link, 1, &arch);
        nvJitLinkAddFile(link, NVJITLINK_INPUT_PTX, "plain.ptx");
        nvJitLinkComplete(link);
        nvJitLinkGetLinkedCubinSize(link, &size);
        printf("%zu %d\\n", size, nvJitLinkDestroy(&link));
      }"""
    write(
        "plain.ptx", ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }"
    )
    for release in (RELEASE, OTHER):
        folder = release.linker.parent
        flags = [f"-I{folder.parent}/include", release.linker, f"-Wl,-rpath,{folder}"]
        program = build_c("program", source, *flags)
        assert served([program])[:2] == (run(program).stdout, (1, 0, 0))


def test_the_drop_in_has_every_function_that_takes_a_handle():
    def exported(library):
        lines = run("nm", "-Dj", "--defined-only", library).stdout.replace("@@", "@").split()
        return {line for line in lines if "@libnvJitLink" in line and line[0] != "l"}

    missing = exported(RELEASE.linker) - exported(BUILD / "lib/kiln/libkiln_drop_in.so")
    assert {name.split("@")[0] for name in missing} <= {"nvJitLinkVersion", "__nvJitLinkAPI"}


def test_a_recording_warms_links(start):
    command = driver("k.ptx op.ptx", "-lto k.ltoir op.ltoir", "k.cubin", "rejected.ptx")
    expected, counts, _ = served(command, "--record", "recording", "--require-hit=all", status=1)
    assert counts == (4, 0, 0)
    empty = start()
    warmed = empty.json("warm", "recording")
    assert warmed["compiled"] > 4 and warmed["refused"] == 2
    assert empty.json("warm", "recording")["compiled"] == 0
    flags = ["--server", empty.address]
    assert served(command, "--require-hit=all", *flags)[:2] == (expected, (0, 4, 0))
    served(command, "--require-hit=nvrtc", *flags, status=1)
    assert "kiln: 0 compiles, 4 hits" in empty.cli("run", "--summary", "--", *command).stderr

    write(next(Path("recording/files").iterdir()), "edited")
    assert "has changed" in empty.cli("warm", "recording", status=2).stderr


def test_a_shared_daemon_that_lacks_the_build_is_not_made_to_load_it(start):
    # Of CUDA 12, which no toolkit or build folder here has.
    other = Release("12.9").linker
    daemon = start(env={"PYTHONPATH": str(Release("13.0").folder)})
    command = driver("", library=other)
    assert served(command, "--server", daemon.address)[1] == (0, 0, 1)
    served(command, "--record", "recording")
    assert "--nvjitlink" in daemon.cli("warm", "recording", status=1).stderr
    assert served(command, "--server", start("--nvjitlink", other).address)[1] == (1, 0, 0)
