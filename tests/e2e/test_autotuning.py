"""Judging many variants, budgets, and manifests as a gate in CI."""

import asyncio
import hashlib
import json
import re
import runpy
from pathlib import Path

import kiln
import pytest
from harness import EMPTY_KERNEL, KERNELS, ROOT, cli, write
from manual import block_with

SPILLING = """extern "C" __global__ void __launch_bounds__(1024, 2) k(float* p, int n) {
  float a[N];
  for (int i = 0; i < N; ++i) a[i] = p[i * 32];
  for (int r = 0; r < n; ++r) for (int i = 0; i < N; ++i) a[i] *= a[(i + 1) % N];
  for (int i = 0; i < N; ++i) p[i * 32] = a[i];
}"""


def sized(count, smem=0, **settings):
    program = kiln.Program(SPILLING, defines={"N": count})
    return kiln.Variant(f"{count} {smem}", program, [kiln.Launch(block=256, smem=smem)], **settings)


def test_judge_gives_figures_and_reasons_with_no_exception(daemon):
    variants = [sized(4, "128K"), sized(90), sized("oops"), sized(4, targets=["sm_80"])]
    budget = kiln.Budget(max_spill_bytes=0)
    judged = kiln.Client(daemon.address).judge(variants, ["a100", "h100"], budget=budget)
    assert [(each.variant, each.gpu) for each in judged] == [
        (variant, gpu) for variant in variants for gpu in ("a100", "h100")
    ]
    codes = [each.error and each.error.code for each in judged]
    assert codes[:4] == [None, None, "BUDGET_EXCEEDED", "BUDGET_EXCEEDED"]
    assert codes[4:] == ["COMPILE_FAILED", "COMPILE_FAILED", None, "INCOMPATIBLE_DEVICE"]
    small, spilling, broken = judged[0], judged[2], judged[4]
    assert (small.spill_bytes, small.shared_bytes, small.blocks_per_sm) == (0, 131072, 1)
    assert (small.fits, small.occupancy, small.target) == (True, 0.125, "sm_80")
    assert spilling.registers == 32 and spilling.spill_bytes == spilling.error.required > 0
    assert (broken.registers, broken.shared_bytes, broken.error.line) == (None, None, 2)

    (refused,) = asyncio.run(kiln.AsyncClient(daemon.address).judge(variants[:1], "l40s"))
    assert (refused.error.code, refused.shared_bytes) == ("SHARED_MEMORY_EXCEEDED", 131072)


def test_ptx_has_no_figures(daemon):
    (judged,) = kiln.Client(daemon.address).judge([sized(4)], "compute_90")
    assert (judged.registers, judged.spill_bytes, judged.shared_bytes) == (None, None, None)


def test_a_bad_argument_is_named(daemon):
    with pytest.raises(ValueError, match="max_spill_bytes"):
        kiln.Client(daemon.address).judge([sized(4)], "a100", budget=kiln.Budget(-1))
    with pytest.raises(TypeError, match="one binary"):
        kiln.check([b"a cubin"], "a100")


def test_gpus_are_listed_with_their_limits_and_no_daemon(folder):
    limits = {gpu.name: gpu.limits.shared_bytes_per_block_opt_in for gpu in kiln.gpus()}
    assert (limits["T4"], limits["H200"]) == (65536, 232448)
    assert not list(folder.parent.glob("run/*.sock"))


def test_a_variant_past_a_budget_loses_with_the_reason(daemon):
    client = kiln.Client(daemon.address)
    variants = [sized(90), sized(4, "128K"), sized(4)]
    assert client.select(variants, "a100").variant == "90 0"
    chosen = client.select(variants, "a100", budget=kiln.Budget(0, 2))
    assert [error.names for _, error in chosen.rejected] == [
        ["max_spill_bytes"],
        ["min_blocks_per_sm"],
    ]
    assert "limited by shared memory" in chosen.rejected[1][1].message
    lenient = sized(90, budget=kiln.Budget(max_spill_bytes=10**6))
    assert not client.select([lenient], "a100", budget=kiln.Budget(0)).rejected

    write("k.cu", SPILLING)
    flags = ["-t", "a100", "--variant", "k.cu -DN=90", "--variant", "k.cu -DN=4"]
    (selection,) = daemon.json("select", *flags, "--max-spill-bytes", "0")["selections"]
    assert selection["variant_index"] == 1
    write("m.toml", 'targets = "a100"\n[[kernel]]\nsource = "k.cu"\ndefines.N = 90')
    daemon.cli("warm", "m.toml")
    assert "spills" in daemon.cli("warm", "m.toml", "--max-spill-bytes", "0", status=1).stderr


def names_in(daemon, matrix):
    write("k.cu", EMPTY_KERNEL)
    write("m.toml", f'targets = "a100"\n[[kernel]]\nsource = "k.cu"\n{matrix}')
    return [result["id"][2:] for result in daemon.json("warm", "m.toml")["results"]]


def test_a_matrix_takes_tuples_and_exclusions(daemon):
    tuples = 'defines = { "M, N" = [[1, 2], [3, 4]], S = [5, 6], C = 0 }\n'
    assert names_in(daemon, tuples + "exclude = [{ M = 3, S = 6 }]") == [
        "M=1 N=2 S=5",
        "M=1 N=2 S=6",
        "M=3 N=4 S=5",
    ]
    tables = "defines = [{ M = 1, N = [2, 3] }, { M = 4, N = 5 }]"
    assert names_in(daemon, tables) == ["M=1 N=2", "M=1 N=3", "M=4 N=5"]


GROUP = """targets = ["t4", "a100", "b200"]
[[kernel]]
source = "k.cu"
group = "main"
targets = ["t4", "sm_80"]
template_args.BYTES = ["200K", "100K"]
launch.smem = "{BYTES}"
"""


def test_a_gpu_that_no_variant_of_a_required_group_fits_fails_the_run(daemon):
    write("k.cu", EMPTY_KERNEL)
    report = daemon.json("warm", write("m.toml", GROUP), status=1)
    assert [error["compute_capability"] for error in report["unserved"]] == ["10.0", "7.5"]
    daemon.cli("warm", write("m.toml", GROUP + "optional = true"))
    daemon.cli("warm", write("m.toml", GROUP + '[[kernel]]\nsource = "k.cu"\ngroup = "main"'))


FATBIN = """targets = ["a100", "h100"]
[[kernel]]
source = "k.cu"
emit = "fatbin"
optional = true
"""


def test_a_fatbin_has_the_targets_that_its_variant_compiles_for(daemon):
    write("k.cu", 'static_assert(__CUDA_ARCH__ >= 900, "too old");\n' + EMPTY_KERNEL)
    daemon.cli("warm", write("m.toml", FATBIN), "-o", "out")
    (binary,) = json.loads(Path("out/index.json").read_text())["binaries"]
    assert binary["fits"] == ["H100 SXM"] and kiln.check(f"out/{binary['file']}", "h100")


def test_a_fatbin_that_cannot_be_packed_fails_the_run(daemon):
    write("k.cu", EMPTY_KERNEL + "// Never packed.")
    daemon.cli("compile", "k.cu", "-t", "a100,h100")
    said = daemon.cli("warm", write("m.toml", FATBIN), "--cache-only", status=1).stderr
    assert "m.toml:2: k: error[NOT_CACHED]" in said


def test_a_prebuilt_binary_is_judged_with_no_daemon_and_takes_its_turn_in_select(daemon):
    write("k.cu", SPILLING)
    daemon.cli("compile", "k.cu", "-DN=90", "-t", "sm_80", "--emit", "fatbin", "-o", "k.fatbin")
    manifest = 'targets = ["a100", "a10", "h100"]\n[[kernel]]\nbinary = "k.fatbin"\n'
    write("m.toml", manifest + 'launch = { block = 256, smem = "128K" }\n')
    nowhere = {"KILN_SERVER": "unix:nowhere"}
    row = cli("warm", "m.toml", status=1, env=nowhere).stdout.splitlines()[1]
    assert row.split()[:3] == ["k", "fits", "SHARED_MEMORY_EXCEEDED"] and "NO_KERNEL_IMAGE" in row
    assert "BUDGET" in cli("warm", "m.toml", "--max-spill-bytes", "0", status=1, env=nowhere).stdout

    write("m.toml", manifest + '[[kernel]]\nsource = "k.cu"\ndefines.N = 4')
    selections = daemon.json("select", "m.toml", "-o", "chosen.{target}")["selections"]
    assert [each["variant_index"] for each in selections] == [0, 0, 1]
    assert Path("chosen.sm_80").read_bytes() == Path("k.fatbin").read_bytes()


def test_the_ci_example_writes_its_binaries_and_then_needs_no_compile(start):
    daemon = start()
    manifest = KERNELS / "ci.toml"
    assert "NOT_CACHED" in daemon.cli("warm", manifest, "--cache-only", status=1).stderr
    assert daemon.stats().compiles == 0
    table = daemon.cli("warm", manifest, "-o", "out").stdout.split("\n\n")[1].splitlines()
    assert "registers" in table[0] and "shared B" in table[0] and "131,584" in table[1]
    index = json.loads(Path("out/index.json").read_text())
    assert index["format"] == 1 and len(index["binaries"]) == len(list(Path("out").glob("*.cubin")))
    for binary in index["binaries"]:
        assert (
            hashlib.sha256(Path("out", binary["file"]).read_bytes()).hexdigest() == binary["sha256"]
        )
    assert [each["values"]["BM"] for each in index["binaries"] if each["fits"] == ["T4"]] == ["64"]
    assert daemon.json("warm", manifest, "--cache-only")["compiled"] == 0


def test_warm_shows_each_warning_once(daemon):
    write("k.cu", "__global__ void k() { int unused; }")
    write("m.toml", 'targets = ["a100", "a10"]\n[[kernel]]\nsource = "k.cu"\ndefines.N = [1, 2]')
    printed = daemon.cli("warm", "m.toml").stderr
    assert printed.count('"unused"') == 1 and "and 1 more" in printed


def test_the_autotuning_example(daemon, capsys):
    example = runpy.run_path(KERNELS / "tune_gemm.py")
    variants = example["variants"]()
    assert len(variants) == 200
    judged = kiln.Client(daemon.address).judge(variants[1::95], example["GPUS"])
    example["report"](judged)
    assert "h100: 2 of 3" in capsys.readouterr().out


def test_the_manual_names_all_of_the_python_api():
    manual = (ROOT / "docs/reference/api.md").read_text()
    names = set(kiln.__all__)
    for kind in (getattr(kiln, name) for name in kiln.__all__):
        if isinstance(kind, type) and not issubclass(kind, Exception):
            names |= {*vars(kind), *getattr(kind, "__dataclass_fields__", ())}
    assert [n for n in sorted(names) if n[0] != "_" and not re.search(rf"\b{n}\b", manual)] == []


def test_the_manual_shows_the_manifest_that_it_runs():
    shown = block_with("docs/guides/autotuning.md", "[[kernel]]")
    assert shown in (ROOT / "kernels/ci.toml").read_text()


def test_what_numpy_and_kiln_give_can_be_passed_on(daemon):
    import numpy

    program = kiln.Program("#if !ON\n#error\n#endif\n" + EMPTY_KERNEL, defines={"ON": numpy.True_})
    gpus = [gpu for gpu in kiln.gpus() if gpu.compute_capability in ("8.0", "9.0")]
    client = kiln.Client(daemon.address)
    assert all(each.fits for each in client.judge([kiln.Variant("v", program)], gpus))
    assert kiln.check(client.compile(program, "sm_80").binary, kiln.gpus("a100"))


def test_a_budget_of_blocks_is_not_met_by_a_launch_with_no_block(daemon):
    write("k.cu", EMPTY_KERNEL)
    (verdict,) = daemon.result("k.cu", "--grid", "9", "--min-blocks-per-sm", "8")["verdicts"]
    assert verdict["status"] == "NOT_CHECKED" and "block" in verdict["not_checked"][0]


def test_a_prebuilt_binary_that_fits_is_written_too(daemon):
    daemon.result(write("k.cu", EMPTY_KERNEL), "-o", "k.cubin")
    daemon.cli(
        "warm", write("m.toml", 'targets = "a100"\n[[kernel]]\nbinary = "k.cubin"'), "-o", "out"
    )
    (listed,) = json.loads(Path("out/index.json").read_text())["binaries"]
    assert Path("out", listed["file"]).read_bytes() == Path("k.cubin").read_bytes()


def test_an_exclusion_written_as_a_tuple_is_told_its_form(daemon):
    write("k.cu", EMPTY_KERNEL)
    kernel = 'source = "k.cu"\ndefines."A, B" = [[1, 2], [3, 4]]\nexclude."A, B" = [1, 2]'
    said = daemon.cli("warm", write("m.toml", f"[[kernel]]\n{kernel}"), status=2).stderr
    assert "m.toml:4" in said and "{ M = 1, N = 2 }" in said
