"""CuTe DSL under `kiln run`, and FlashAttention 4 and quack, which are written in it."""

import random
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from edits.rerun import seeds
from harness import require_programs, run, write
from kiln_run import counts, kiln_run
from libraries.cute_programs import (
    CALL_LINKED,
    EDITS,
    LINES,
    WAYS,
    Program,
    given,
    runner,
    under_kiln,
)
from libraries.cute_subject import CUTE, cute_alone
from libraries.job_runs import Job, run_job

JOBS = {
    "CuTe DSL": Job("cute.py", CUTE),
    "FlashAttention 4": Job("flash_attention.py", (*CUTE, "flash_attention"), 0.5),
    "quack": Job("quack_softmax.py", (*CUTE, "flash_attention")),
}


@pytest.fixture
def plain():
    with runner() as running:
        yield running


@pytest.mark.parametrize("name", JOBS)
def test_a_job_hits_from_an_empty_home_and_says_and_gives_the_same(name, start, monkeypatch):
    daemon = start("--token-file", write("tokens", "secret writer\n"))
    monkeypatch.setenv("KILN_TOKEN", "secret")

    def answer(*prefix):
        done = run_job(JOBS[name], Path("home").absolute(), *prefix)
        # PyTorch's own warnings start with the time.
        return done["digest"], re.sub(r"\[W[\d :.]+", "", done["said"])

    kiln = ["kiln", "run", "--server", daemon.address]
    assert answer() == answer(*kiln, "--") == answer(*kiln, "--require-hit", "--")


def test_an_edit_gives_what_the_plain_dsl_gives(plain):
    wrong = []
    with under_kiln() as served:
        for seed in seeds(len(EDITS)):
            choose = random.Random(seed)
            kind = list(EDITS)[seed % len(EDITS)]
            way = list(WAYS)[(seed + seed // len(EDITS)) % len(WAYS)]
            settings, change = EDITS[kind]
            before = Program(way, factor=choose.randrange(10, 10**6), **settings)
            cold, warm = served(before), served(before)
            after = replace(before, **change)
            edited, expected = served(after), plain(after)
            checks = {
                "the program built nothing": "failed" not in cold[0] and ".mlir" in cold[0],
                "the pipeline did not run just once": (cold[1], warm[1]) == (1, 0),
                "the unedited rerun differs": warm[0] == cold[0],
                "the edit changed nothing": expected[0] != cold[0],
                "Kiln's answer differs from the plain DSL's": edited[0] == expected[0],
            }
            failed = [problem for problem, holds in checks.items() if not holds]
            wrong += [f"seed {seed}, {kind} by {way}: {each}\n{cold}\n{warm}" for each in failed]
    assert not wrong, "\n".join(wrong)
    assert served.report["fall_backs"] == 0


def test_a_hit_gets_the_programs_own_tvm_ffi_wrapper(plain):
    first = Program("compile with tvm-ffi")
    renamed = replace(first, parameter="y")
    with under_kiln() as served:
        cold, warm = served(first), served(renamed)
    assert warm == (plain(renamed)[0], 0) and warm[0] != cold[0]


def test_a_served_host_function_runs():
    program = """import cutlass, cutlass.cute as cute
@cute.jit
def twice(x: cutlass.Int32):
    cute.printf("{}", x * 2)
twice(cutlass.Int32(21))
cute.compile(twice, cutlass.Int32(0), options="--enable-tvm-ffi")(4)"""
    command = [sys.executable, write("job.py", program)]
    for flags in ([], ["--require-hit"]):
        env = {**cute_alone(), "CUTE_DSL_CACHE_DIR": tempfile.mkdtemp(dir=".")}
        printed, _, tally = kiln_run(command, *flags, env=env)
        assert printed.split() == ["42", "8"]
    assert counts(tally, "cute") == (0, 2, 0)


def test_a_request_to_dump_report_or_not_to_cache_runs_the_compiler(plain):
    switched_off = [
        Program(options="--keep-ptx"),
        Program(options="--keep-cubin"),
        Program(options="--remarks{ptx}"),
        Program("call", **given(KEEP="ptx,cubin")),
        Program(**given(KEEP_PTX="1")),
        Program(**given(KEEP_CUBIN="1")),
        Program(**given(NO_CACHE="1")),
        Program(**given(DISABLE_FILE_CACHING="1")),
    ]
    # Python saves the IR before the pipeline runs.
    keeps_ir = Program(**given(KEEP="ir"))
    with under_kiln() as served:
        served(Program())
        answers = [served(program) for program in switched_off]
        assert served(keeps_ir) == (plain(keeps_ir)[0], 0)
    assert answers == [plain(program) for program in switched_off]
    assert all(runs == 1 and "failed" not in printed for printed, runs in answers)
    assert ".ptx" in answers[0][0] and ".cubin" in answers[1][0]
    assert counts(served.report, "cute") == (2, 1, len(switched_off))
    assert {reason for reason, *_ in served.misses()} == {"never_seen", "switched_off"}


def test_what_cannot_be_served_goes_as_without_kiln(plain):
    require_programs("clang")
    write("flags", "-O1")
    source = write("linked.c", "float linked(float x) { return x * 7; }")
    run("clang", "--target=nvptx64-nvidia-cuda", "-O2", "-emit-llvm", "-c", source)
    pipelined = "for j in cutlass.range(i, prefetch_stages=2): x[j] = 1.0"
    programs = [
        Program(options="--ptxas-options '--options-file ../flags'"),
        # The pipelining pass warns of this loop, and LLVM's linker of this library's data layout.
        Program(statement=pipelined),
        Program(statement=CALL_LINKED, options="--link-libraries ../linked.bc"),
        Program(options="--link-libraries absent.bc"),
        Program(options="--ptxas-options --nonsense"),
        # The DSL shows the line of the nearest frame that is not its own.
        Program(options="cute-to-nvvm{opt-level=1}"),
    ]
    with under_kiln() as served:
        for program in programs:
            assert served(program) == served(program) == plain(program)
    assert sorted(served.misses()) == [("compile_failed",)] * 4 + [("unsupported",)] * 6


def test_the_dsls_other_compiler_is_counted_as_not_served():
    program = """import cutlass.cute as cute
from cutlass.compiler import ArtifactType
@cute.jit
def nothing():
    pass
cute.compile.compile_to(ArtifactType.CompiledMlir, nothing)"""
    command = [sys.executable, write("job.py", program)]
    _, said, tally = kiln_run(command, "--require-hit", env=cute_alone(), status=1)
    assert counts(tally, "cute") == (0, 0, 1) and "compile_to" in said[0]


def test_a_miss_names_a_library_and_the_time_of_a_source():
    edits = [EDITS["a library that an option names"], EDITS["the source's time"]]
    with under_kiln() as served:
        for settings, _ in edits:
            served(Program(**settings))
    with under_kiln() as served:
        for settings, change in edits:
            served(Program(**settings | change))
    assert sorted(served.misses()) == [
        ("file_changed", "linked.ptx"),
        ("input_changed", "the times of the source files"),
    ]


def test_another_checkout_hits_only_under_base_dir(folder):
    program = Program(**LINES)
    with under_kiln() as served:
        assert [served(program, checkout)[1] for checkout in ("one", "two")] == [1, 1]
    with under_kiln("--base-dir", folder) as served:
        cold, warm = served(program, "one"), served(program, "two")
    assert (cold[1], warm) == (1, (cold[0], 0))
    assert str(folder) not in Path("two/made/module.mlir").read_text()


def test_generated_source_hits_from_another_temporary_folder(folder):
    env = {"TMPDIR": str(folder)}
    with under_kiln(env=env) as served:
        programs = [Program(), Program(), Program(**LINES), Program(time=5, **LINES)]
        assert [served(each, tempfile.mkdtemp(dir=folder))[1] for each in programs] == [1, 0, 1, 0]
    with under_kiln("--verify", env=env) as served:
        for program in programs[1:3]:
            served(program, tempfile.mkdtemp(dir=folder))
    assert counts(served.report, "cute", ("differences", "not_compared")) == (0, 1)


@pytest.fixture
def own_install():
    """A copy of the DSL that a test may change, with the variables that use the copy."""
    env = cute_alone()
    wheels, packages = env["PYTHONPATH"].split(":")
    copy = Path("nvidia_cutlass_dsl").absolute()
    shutil.copytree(Path(packages).parent, copy, copy_function=lambda a, b: Path(b).symlink_to(a))
    return copy / "dsl_packages/cutlass", {**env, "PYTHONPATH": f"{copy}/dsl_packages:{wheels}"}


def change(path, edit):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(edit(content))


def test_a_new_release_of_the_compiler_is_a_miss(own_install):
    package, env = own_install
    (compiler,) = package.glob("_mlir/_mlir_libs/_cutlass_ir.*.so")
    with under_kiln(env=env) as served:
        assert served(Program())[1] == 1
        change(compiler, lambda content: content + b"\0")
        # This process still has the old compiler, so what it makes must not be stored.
        assert served(Program())[1] == 1
    with under_kiln(env=env) as served:
        assert served(Program())[1] == 1
    assert served.misses() == [("compiler_changed", "CuTe DSL")]


def test_an_unknown_release_is_named_and_left_alone(own_install, plain):
    package, env = own_install
    rename = lambda text: text.replace(b"_post_compile_hook", b"_finalizer")  # noqa: E731
    change(package / "base_dsl/compiler.py", rename)
    Program().write(Path())
    variables = Program().all_variables()
    printed, said, tally = kiln_run([sys.executable, "-B", "job.py"], env=env | variables)
    assert (printed, 1) == plain(Program(), ".")
    assert len(said) == 1 and "does not know this release" in said[0]
    assert [miss["reason"] for miss in tally["misses"]] == ["unknown_release"]
