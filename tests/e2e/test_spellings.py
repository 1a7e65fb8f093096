"""Shapes, sizes, options and GPUs as people type them: read rightly, or refused."""

import kiln
import pytest
from harness import EMPTY_KERNEL, cli, code_of, value_of, write


@pytest.fixture(autouse=True)
def source():
    write("k.cu", EMPTY_KERNEL)


def compile_with(daemon, *flags, **settings):
    return daemon.cli("compile", "k.cu", "-t", "h100", *flags, **settings)


@pytest.mark.parametrize(
    ("flag", "text", "shown"),
    [
        ("--block", "(16,16,1)", "block 16x16x1"),
        ("--block", "0x100", "block 256x1x1"),
        ("--block", "0x10, 0x4", "block 16x4x1"),
        ("--grid", "[4, 2]", "grid 4x2x1"),
        ("--smem", "164,096 B", "164,096 B dynamic"),
        ("--smem", "0xC000", "49,152 B dynamic"),
        ("--smem", "1K", "block 1x1x1 (one thread"),
    ],
)
def test_a_launch_is_shown_as_it_was_read(daemon, flag, text, shown):
    assert shown in compile_with(daemon, flag, text).stdout


def test_a_thousands_separator_is_never_silently_an_axis(daemon):
    assert "1,024" in compile_with(daemon, "--block", "1,024", status=2).stderr
    compile_with(daemon, "--smem", "1,5K", status=2)
    write("m.toml", 'targets = "h100"\n[[kernel]]\nsource = "k.cu"\nlaunch.block = "1,024"')
    assert "m.toml:4:" in daemon.cli("warm", "m.toml", status=2).stderr
    cooperative = ("--block", "32", "--cooperative", "--grid")
    assert "at most 4224 blocks" in compile_with(daemon, *cooperative, "4225", status=1).stderr
    result = compile_with(daemon, *cooperative, "4,225")
    assert "grid 4x225x1" in result.stdout and "write 4x225 or 4225" in result.stderr


FAST = "#ifndef FAST\n#define FAST 0\n#endif\n__constant__ int value = FAST;\n"


@pytest.mark.parametrize(
    "option", ["-DTILE=64 -DFAST=1", "-Iinc -DFAST=1", "-DA=1 --use_fast_math"]
)
def test_an_option_within_anothers_value_is_refused(daemon, option):
    assert code_of(daemon.compile(FAST, program={"options": [option]})) == "INVALID_OPTION"


@pytest.mark.parametrize(
    ("option", "value"),
    [("-DOTHER,FAST", 1), ("-DFAST=P<1, 2>::sum", 3), ("-DFAST=5 -1", 4), ("-DFAST=max(1,2)", 2)],
)
def test_a_comma_that_can_mean_only_one_thing_is_taken(daemon, option, value):
    before = "template <int A, int B> struct P { static const int sum = A + B; };\n"
    before += "#define max(a, b) b\n"
    result = daemon.compile(before + FAST, program={"options": [option]})
    assert (value_of(result), list(result.diagnostics)) == (value, [])


def test_a_macros_value_is_never_cut(daemon):
    options = ["-DBOTH=const int a=1,b=2"]
    source = "BOTH;\n__constant__ int value = a + b;"
    assert value_of(daemon.compile(source, program={"options": options})) == 3


def test_a_register_cap_of_0_is_none(daemon):
    plain = daemon.compile(EMPTY_KERNEL)
    capped = daemon.compile(EMPTY_KERNEL, program={"options": ["-maxrregcount=0"]})
    assert capped.artifact.id == plain.artifact.id and not capped.diagnostics


@pytest.mark.parametrize("text", ["8.0;8.6;9.0+PTX", "8.0 8.6 9.0+PTX", "80-real;86;90;90-virtual"])
def test_the_lists_of_pytorch_and_cmake_give_their_targets(daemon, folder, text):
    daemon.cli("compile", "k.cu", "--target", text, "-o", "out.{target}")
    names = sorted(path.suffix for path in folder.glob("out.*"))
    assert names == [".compute_90", ".sm_80", ".sm_86", ".sm_90"]


@pytest.mark.parametrize(
    ("name", "capability", "sm_count"),
    [
        ("NVIDIA H800", "9.0", 0),
        ("NVIDIA H20-3e", "9.0", 0),
        ("Orin (nvgpu)", "8.7", 0),
        ("H200 SXM", "9.0", 132),
        ("NVIDIA GH200 144G HBM3e", "9.0", 0),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", "9.0", 0),
        ("NVIDIA A100-SXM4-40GB MIG 3g.20gb", "8.0", 0),
        ("GRID A100D-40C", "8.0", 0),
        ("NVIDIA A800 80GB PCIe", "8.0", 0),
        ("RTX 3060", "8.6", 0),
        ("RTX A5000", "8.6", 0),
        ("NVIDIA A10-24Q", "8.6", 0),
        ("NVIDIA GeForce RTX 2050", "8.6", 0),
        ("NVIDIA GeForce RTX 3050 A Laptop GPU", "8.9", 0),
        ("NVIDIA GeForce RTX 4070 Laptop GPU", "8.9", 0),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", "8.9", 0),
        ("NVIDIA RTX 4000 SFF Ada Generation", "8.9", 0),
        ("rtx4070ti", "8.9", 0),
        ("Quadro RTX 5000 with Max-Q Design", "7.5", 0),
        ("NVIDIA GeForce GTX 1660 SUPER", "7.5", 0),
        ("NVIDIA GeForce RTX 5090 D v2", "12.0", 0),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "12.0", 0),
    ],
)
def test_a_gpu_is_known_by_the_name_that_its_driver_prints(name, capability, sm_count):
    (gpu,) = kiln.gpus(name)
    assert (gpu.compute_capability, gpu.sm_count) == (capability, sm_count)


@pytest.mark.parametrize("name", ["RTX 5000", "GTX 1080 Ti", "a100 h100", "h1000", "Quadro P4000"])
def test_a_name_that_is_ambiguous_or_of_no_such_part_is_refused(name):
    with pytest.raises(kiln.KernelError, match="UNKNOWN_TARGET"):
        kiln.gpus(name)


def test_with_no_sm_count_a_cooperative_grid_is_not_checked(daemon):
    result = daemon.result("k.cu", "--cooperative", "--grid", "9999", target="RTX 3060")
    assert (result["target"], result["verdicts"][0]["status"]) == ("sm_86", "NOT_CHECKED")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compil"], "did you mean 'compile'"),
        (["cache", "lst"], "did you mean 'list'"),
        (["compile", "k.cu", "-O3"], "--option=-O3"),
        (["compile", "k.cu", "--targt=a100"], "did you mean --target"),
        (["warm", ".", "--device", "a100"], "no launches for --device"),
    ],
)
def test_a_mistyped_command_line_says_what_to_write(arguments, words):
    assert words in cli(*arguments, status=2).stderr


def test_python_takes_the_command_lines_spellings(daemon):
    client = kiln.Client(daemon.address)
    launch = kiln.Launch(smem="96K", block="16x16", grid="(4, 2)")
    (verdict,) = client.compile(EMPTY_KERNEL, "h100", launches=[launch]).verdicts
    assert (verdict.dynamic_shared_bytes, verdict.occupancy.fraction) == (98304, 0.25)
    assert client.compile(EMPTY_KERNEL, "h100", output="lto-ir").binary
    assert client.compile(EMPTY_KERNEL, "h100", output="fatbin").binary[:4] == b"\x50\xed\x55\xba"
    for wrong in ({"launches": [kiln.Launch(block="1,024")]}, {"output": "sass"}):
        with pytest.raises(ValueError, match=r"1,024|sass"):
            client.compile(EMPTY_KERNEL, "h100", **wrong)


def test_a_size_of_0_is_not_taken_for_the_start_of_a_hexadecimal_one(daemon):
    result = daemon.result(write("k.cu", EMPTY_KERNEL), "--grid", "1x0x1", status=1)
    assert result["verdicts"][0]["error"]["code"] == "INVALID_GRID"
