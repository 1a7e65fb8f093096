"""`kiln check` against an older build, or against a file of its gaps."""

import json
import re
from pathlib import Path

import kiln
import pytest
from gpu_binaries import FILL, check, image, nvcc_fatbin, zipped
from harness import DATA, cli, run, write
from nvcc_run import nvcc_path

GPUS = ["--device", "t4,a100,h100"]


def ptx(sm, *kernels):
    """A kernel is a plain name, or a number for that instance of the template `tile`."""
    symbols = [f"_Z4tileILi{each}EEvv" if isinstance(each, int) else each for each in kernels]
    entries = [f".visible .entry {name}() {{ st.global.u32 [0], 1; ret; }}\n" for name in symbols]
    return f".version 8.0\n.target sm_{sm}\n.address_size 64\n{''.join(entries)}"


def wheel(name, everywhere, from_hopper):
    """Its one library has two modules."""
    library = b""
    for sm, kernels in ((75, everywhere), (90, from_hopper)):
        module = f"--image3=kind=ptx,sm={sm},file={write('module.ptx', ptx(sm, *kernels))}"
        run(nvcc_path().with_name("fatbinary"), "--create=module.fatbin", module)
        library += Path("module.fatbin").read_bytes()
    return write(name, zipped({"a/k.fatbin": library}))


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
    line = "new: new_gap in k.fatbin: no image: 1 kernel on T4, A100"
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
        kiln.FamilyGap("k.fatbin", "new_gap", "no image", "NEW", kernels)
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


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        (["90", "compute_90"], ["90"], "sm_100"),
        (["120", "compute_120"], ["120"], "sm_130"),
        (["100f"], ["100a"], "sm_103"),
    ],
)
def test_with_no_device_the_later_gpus_that_an_image_served_count(old, new, lost):
    old, new = nvcc_fatbin("old.fatbin", FILL, *old), nvcc_fatbin("new.fatbin", FILL, *new)
    check(old, "--write-baseline", "gaps.json")
    for baseline in (old, "gaps.json"):
        check(old, "--baseline", baseline)
        assert lost in changes(check(new, "--baseline", baseline, status=1))[0][2]


def test_the_gpus_that_are_yet_to_come_go_by_the_name_that_the_report_gives():
    old = nvcc_fatbin("old.fatbin", FILL, "120", "compute_120")
    new = nvcc_fatbin("new.fatbin", FILL, "120")
    check(new, "--baseline", old, "--accept", "*@sm_130")
    check(old, "--device", "sm_130")
    check(new, "--device", "sm_130", status=1)


def new_gaps(response):
    return [
        (gap["library"], gap["family"], gap["gap"], [each["gpu"] for each in gap["counts"]])
        for gap in response["gaps"]
        if gap["change"] == "NEW"
    ]


@pytest.mark.parametrize(
    ("left", "cause"),
    [({}, "its library is gone"), ({"b.ptx": ptx(90)}, "its library now has no kernels")],
)
def test_a_library_that_is_lost_fails(baseline_of, left, cause):
    kept = {"a.ptx": ptx(75, 1)}
    baseline = baseline_of(write("old.whl", zipped({**kept, "b.ptx": ptx(90, 1)})))
    new = [write("new.whl", zipped({**kept, **left})), *GPUS, *baseline]
    assert new_gaps(check(*new, status=1)) == [("b.ptx", "tile", "lost", ["H100 SXM"])]
    reports = ["--list", "--html", "r.html", "--markdown", "r.md"]
    assert cause in cli("check", *new, *reports, status=1).stderr
    assert "tile in b.ptx: lost" in Path("r.md").read_text()
    check(*new, "--accept", "b.ptx@a100", status=1)
    check(*new, "--accept", "b.ptx")
    check(*new, "--accept", "tile@h100")


@pytest.mark.parametrize(
    ("members", "status"),
    [
        pytest.param({"a": ptx(75, 1), "b": ptx(75, 2)}, 0, id="removed"),
        pytest.param({"a": ptx(75, 1), "c": ptx(75, 2, 3)}, 0, id="renamed"),
        pytest.param({"a": ptx(75, 1, 2, 3)}, 0, id="merged"),
        pytest.param({"a": ptx(75, 1), "c": ptx(75, 2)}, 1, id="partly moved"),
        pytest.param({"a": ptx(75, 1), "b": ptx(75), "c": ptx(75, 2, 3)}, 1, id="left empty"),
    ],
)
def test_a_kernel_may_be_removed_or_move(baseline_of, members, status):
    baseline = baseline_of(write("old.whl", zipped({"a": ptx(75, 1), "b": ptx(75, 2, 3)})))
    check(write("new.whl", zipped(members)), *GPUS, *baseline, status=status)


def test_a_kernel_that_is_left_only_for_other_gpus_is_lost(baseline_of):
    baseline = baseline_of(wheel("old.whl", [1, 2], [2]))
    response = check(wheel("new.whl", [1], [2]), *GPUS, *baseline, status=1)
    assert new_gaps(response) == [("k.fatbin", "tile", "lost", ["T4", "A100"])]

    baseline = baseline_of(write("old.whl", zipped({"a": ptx(75, 1, 2), "b": ptx(90, 2)})))
    new = write("new.whl", zipped({"a": ptx(75, 1), "b": ptx(90, 2)}))
    assert new_gaps(check(new, *GPUS, *baseline, status=1)) == [
        ("a", "tile", "lost", ["T4", "A100"])
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("cu12/k.ptx", "cu13/k.ptx"),
        ("cu-12.8/lib/k.ptx", "cu-13.0/lib/k.ptx"),
        ("k.so.1", "k.so.2"),
    ],
)
def test_libraries_of_one_name_do_not_excuse_each_other(baseline_of, first, second):
    old = write("old.whl", zipped({first: ptx(80, 1), second: ptx(90, 1)}))
    flags = [*GPUS, *baseline_of(old)]
    assert check(old, *flags)["gaps"] == []
    swapped = write("new.whl", zipped({first: ptx(90, 1), second: ptx(80, 1)}))
    assert new_gaps(check(swapped, *flags, status=1)) == [(first, "tile", "no image", ["A100"])]
    check(swapped, *flags, "--accept", first)
    gone = write("gone.whl", zipped({second: ptx(90, 1)}))
    assert new_gaps(check(gone, *flags, status=1)) == [
        (first, "tile", "lost", ["A100", "H100 SXM"])
    ]


@pytest.mark.parametrize(
    ("body", "parameters", "words"),
    [
        ("", "", ["80"]),
        ("", ", int added", ["80"]),
        ("", "", ["compute_80"]),
        ('printf("unsupported");', "", ["80", "-G"]),
        ('printf("unsupported: %d", *p);', "", ["80", "-G"]),
        ('printf("unsupported: %d", *p);', "", ["compute_80", "-G"]),
    ],
)
def test_a_kernel_that_worked_and_is_now_empty_everywhere_fails(
    baseline_of, body, parameters, words
):
    source = "#include <cstdio>\n__global__ void k(int* p{}) {{ {} }}"
    old = nvcc_fatbin("old.fatbin", source.format("", "*p = 1;"), *words)
    new = nvcc_fatbin("new.fatbin", source.format(parameters, body), *words)
    flags = [new, "--device", "a100", *baseline_of(old)]
    assert new_gaps(check(*flags, status=1)) == [("new.fatbin", "k", "does nothing", ["A100"])]
    check(*flags, "--accept", "k")
    check(new, "--device", "a100", *baseline_of(new))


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


def test_only_a_comparison_that_passes_renews_the_file():
    check(wheel("old.whl", [1], [2]), *GPUS, "--write-baseline", "gaps.json")
    before = Path("gaps.json").read_text()
    both = ["--baseline", "gaps.json", "--write-baseline", "gaps.json"]
    printed = cli("check", wheel("new.whl", [1], [2, 3]), *both, status=1)
    assert "no baseline was written" in printed.stderr and "wrote" not in printed.stdout
    assert Path("gaps.json").read_text() == before
    assert "wrote" in cli("check", wheel("fixed.whl", [1, 2], []), *both).stdout
    check("old.whl", "--baseline", "gaps.json", status=1)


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
        (lambda text: text.replace("164a0b", ""), "damaged digests for tile"),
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
        "no kernel loads on T4 (sm_75), but the baseline has the same gaps"
    ]
