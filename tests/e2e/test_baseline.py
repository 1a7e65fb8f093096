"""`kiln check` against an older build, or against a file of its gaps."""

import json
import re
from pathlib import Path

import kiln
import pytest
from gpu_binaries import FILL, check, image, nvcc_fatbin, zipped
from harness import DATA, cli, write

GPUS = ["--device", "t4,a100,h100"]


def ptx(sm, *kernels):
    """A kernel is a plain name, or a number for that instance of the template `tile`."""
    symbols = [f"_Z4tileILi{each}EEvv" if isinstance(each, int) else each for each in kernels]
    entries = [f".visible .entry {name}() {{ st.global.u32 [0], 1; ret; }}\n" for name in symbols]
    return f".version 8.0\n.target sm_{sm}\n.address_size 64\n{''.join(entries)}"


def wheel(name, everywhere, from_hopper):
    """Both of its modules have one file name, and so are one library to a baseline."""
    return write(name, zipped({"a/k.ptx": ptx(75, *everywhere), "b/k.ptx": ptx(90, *from_hopper)}))


def changes(response):
    return [
        (gap["change"], gap["family"], {each["gpu"]: each["kernels"] for each in gap["counts"]})
        for gap in response["gaps"]
    ]


@pytest.fixture(params=["build", "file"])
def baseline_of(request):
    """Gives the flags that make a build the baseline, as it is or through a file."""

    def flags(build):
        if request.param == "build":
            return ["--baseline", build]
        check(build, *GPUS, "--write-baseline", "gaps.json")
        return ["--baseline", "gaps.json"]

    return flags


@pytest.mark.parametrize(
    ("everywhere", "from_hopper", "expected"),
    [
        pytest.param([1, 2], [3, 4], [], id="the same"),
        pytest.param([1, 2, 5, "added"], [3, 4], [], id="more that work"),
        pytest.param([1, 2], [3, 4, "added"], [("NEW", "added", 1)], id="a new family"),
        pytest.param([1, 2], [3, 4, 5], [("NEW", "tile", 1)], id="a new instance"),
        pytest.param([1], [2, 3, 4], [("NEW", "tile", 1)], id="one breaks"),
        pytest.param([1, 3], [2, 4], [("NEW", "tile", 1), ("FIXED", "tile", 1)], id="a swap"),
        pytest.param([1], [2, 4], [("NEW", "tile", 1), ("REMOVED", "tile", 1)], id="breaks, goes"),
        pytest.param([1, 2, 3, 4], [], [("FIXED", "tile", 2)], id="fixed"),
        pytest.param([1, 2], [3], [("REMOVED", "tile", 1)], id="removed"),
        pytest.param([11, 12], [13, 14], [("RENAMED", "tile", 2)], id="renamed"),
    ],
)
def test_only_new_gaps_fail(baseline_of, everywhere, from_hopper, expected):
    baseline = baseline_of(wheel("old.whl", [1, 2], [3, 4]))
    status = int(any(change == "NEW" for change, _, _ in expected))
    response = check(wheel("new.whl", everywhere, from_hopper), *GPUS, *baseline, status=status)
    assert changes(response) == [
        (change, family, {"T4": count, "A100": count}) for change, family, count in expected
    ]


def test_every_report_has_only_what_changed(baseline_of):
    baseline = baseline_of(wheel("old.whl", [1], ["old_gap"]))
    new = wheel("new.whl", [1], ["old_gap", "new_gap"])
    reports = ["--markdown", "r.md", "--html", "r.html"]
    printed = cli("check", new, *GPUS, *baseline, *reports, status=1)
    markdown = Path("r.md").read_text()
    page = json.loads(re.search('json">(.*?)</script>', Path("r.html").read_text())[1])
    line = "new: new_gap in k.ptx: no image: 1 kernel on T4, A100"
    assert line in printed.stdout and line in markdown and page["families"] == [line]
    assert "old_gap" not in printed.stdout + printed.stderr + markdown
    assert printed.stdout.splitlines()[-3:] == page["totals"]
    assert [re.search(r"\): (.*?);", total)[1] for total in page["totals"]] == [
        "failed, with 1 new gap",
        "failed, with 1 new gap",
        "no new gaps",
    ]
    assert "old_gap (known)" in cli("check", new, *GPUS, *baseline, "--list", status=1).stdout
    check(new, *GPUS, *baseline, "--accept", "new_gap@t4", status=1)
    check(new, *GPUS, *baseline, "--accept", "new_gap@t4,a100")

    found = kiln.check(new, GPUS[1], baseline=baseline[1])
    kernels = {"T4": 1, "A100": 1}
    assert not found and found.gaps == [
        kiln.FamilyGap("k.ptx", "new_gap", "no image", "NEW", kernels)
    ]
    assert (found.totals[0].counts.known, found.totals[0].counts.failed) == (1, 1)


@pytest.mark.parametrize(
    ("old", "new", "matches"),
    [
        ("a/_C.cpython-311-x86_64-linux-gnu.so", "a/_C.cpython-313t-aarch64-linux-gnu.so", True),
        ("a/_C.cpython-311-x86_64-linux-gnu.so", "b/_C.abi3.so", True),
        ("libk.so.1.9.0", "libk.so.2", True),
        ("a.libs/libk-0a1b2c3d.so.12", "a.libs/libk-99ffee00.so.13.0", True),
        ("a-1.0.data/libk-1.0.0rc1+cu128.so", "a-1.1.data/libk-1.1.so", True),
        ("k_sm80.so", "k_sm90.so", False),
        ("_C.abi3.so", "_moe_C.abi3.so", False),
    ],
)
def test_a_library_is_recognised_across_releases(baseline_of, old, new, matches):
    def release(name, member):
        return write(name, zipped({member: ptx(90, 1), "other.ptx": ptx(75, "other")}))

    baseline = baseline_of(release("a-1.0.whl", old))
    check(release("a-1.1.whl", new), *GPUS, *baseline, status=0 if matches else 1)


def test_two_lone_files_match_under_any_names(daemon, baseline_of):
    image(daemon, "sm_90").rename("old.cubin")
    check(image(daemon, "sm_90"), *GPUS, *baseline_of("old.cubin"))
    more = image(daemon, "sm_90", FILL + FILL.replace("fill", "more"), stem="more")
    assert "new: more" in cli("check", more, *GPUS, *baseline_of("old.cubin"), status=1).stdout


@pytest.mark.parametrize("flags", [[], ["-rdc=true"]])
def test_a_kernel_is_recognised_whatever_its_file_and_cubs_version(baseline_of, flags):
    def build(name, version):
        source = f"""namespace cub {{ inline namespace _V_{version}_SM_900 {{
template <int N> __global__ void scan(int* p) {{ *p = N; }} }} }}
namespace {{ __global__ void hidden(int* p) {{ *p = 1; }} }}
static __global__ void local(int* p) {{ *p = 1; }}
void use_{version}() {{ cub::scan<1><<<1, 1>>>(0); hidden<<<1, 1>>>(0); local<<<1, 1>>>(0); }}"""
        return nvcc_fatbin(name, source, "90", *flags)

    response = check(build("new", 300200), *GPUS, *baseline_of(build("old", 300100)))
    assert response["gaps"] == [] and response["totals"][0]["counts"]["known"] == 3


def test_with_no_device_a_dropped_architecture_fails():
    old = nvcc_fatbin("old.fatbin", FILL, "75", "90")
    new = nvcc_fatbin("new.fatbin", FILL, "90")
    assert kiln.check(old, write_baseline="gaps.json")
    for baseline in (old, "gaps.json"):
        response = check(new, "--baseline", baseline, status=1)
        assert changes(response) == [("NEW", "fill", {"sm_75": 1})]


def test_the_file_is_stable_and_every_later_release_reads_it():
    stored = DATA / "baseline-1.json"
    check(wheel("a.whl", [1], [2, 3, "gap"]), *GPUS, "--write-baseline", "a.json")
    same = wheel("b.whl", [1], ["gap", 3, 2])
    check(same, "--device", "h200,sm_80,t4,h100", "--accept", "gap", "--write-baseline", "b.json")
    assert Path("a.json").read_text() == Path("b.json").read_text() == stored.read_text()
    assert check(same, "--baseline", stored)["gaps"] == []

    # PowerShell's redirection writes UTF-16.
    write("windows.json", stored.read_text().replace("\n", "\r\n").encode("utf-16"))
    check(same, "--baseline", "windows.json")


def test_one_command_compares_with_a_file_and_renews_it():
    check(wheel("old.whl", [1], [2]), *GPUS, "--write-baseline", "gaps.json")
    both = [
        wheel("new.whl", [1], [2, 3]),
        "--baseline",
        "gaps.json",
        "--write-baseline",
        "gaps.json",
    ]
    check(*both, status=1)
    check(*both)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--device", "h100,l40s"], "says nothing of L40S (sm_89)"),
        (["--driver", "570"], "with no --driver"),
        (["--smem", "64K"], "other launch flags"),
    ],
)
def test_a_file_for_another_check_is_refused(flags, words):
    build = wheel("a.whl", [1], [])
    check(build, *GPUS, "--write-baseline", "gaps.json")
    assert words in cli("check", build, *flags, "--baseline", "gaps.json", status=2).stderr
    check(build, *flags, "--write-baseline", "gaps.json")
    check(build, *flags, "--baseline", "gaps.json")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:-20], "cut short"),
        (lambda text: '{"passed": true}', "neither a file from --write-baseline"),
        (lambda text: text.replace('"format": 1', '"format": 2, "new": 1'), "has format 2"),
        (lambda text: text.replace("    {", "<<<<<<< HEAD\n    {"), "merge conflict"),
        (lambda text: text.replace('"kernels": 2', '"kernels": 3'), "3 kernels of tile"),
        (lambda text: text.replace("sm_90", "h100"), "'h100' where an architecture"),
        (lambda text: re.sub(r"(    \{.*,\n)", r"\1\1", text), "twice"),
        (lambda text: zipped({"a.py": ""}), "no kernel was found"),
    ],
)
def test_a_baseline_that_cannot_be_used_is_refused(damage, words):
    write("gaps.json", damage((DATA / "baseline-1.json").read_text()))
    printed = cli("check", wheel("a.whl", [1], []), "--baseline", "gaps.json", status=2)
    assert "gaps.json" in printed.stderr and words in printed.stderr


def test_a_baseline_excuses_no_damaged_file_and_replaces_no_build():
    write("dist/k.ptx", ptx(75, 1))
    write("dist/cut.fatbin", "")
    assert "adds no known gaps" in check("dist", "--baseline", "dist", status=1)["warnings"][0]
    check("dist", "--write-baseline", "gaps.json", status=1)
    check("dist", "--baseline", "gaps.json", status=1)

    check("dist/cut.fatbin", *GPUS, "--write-baseline", "none.json", status=1)
    assert not Path("none.json").exists()
    for flags in (
        ["--write-baseline", "dist/k.ptx"],
        ["--baseline", ""],
        ["--baseline", "missing"],
    ):
        cli("check", "dist", *flags, status=2)
    cli("check", "dist", "--baseline", "gaps.json", "--markdown", "gaps.json", status=2)
    assert Path("dist/k.ptx").read_text() == ptx(75, 1)


def test_a_gpu_that_neither_build_serves_does_not_pass_silently(baseline_of):
    build = write("k.ptx", ptx(80, 1))
    assert check(build, *GPUS, *baseline_of(build))["warnings"] == [
        "no kernel loads on T4 (sm_75), and that is no new gap"
    ]
