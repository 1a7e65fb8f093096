"""`kiln run` with real JAX, on the CPU."""

import sys
from pathlib import Path

from harness import GUEST_ENV, in_parallel, run, write
from kiln_run import counts, framework, kiln_run
from ports import ReservedPort

JOB = """
import jax, numpy
{before}
def work(x):
    {within}
    return (x @ x).sum()
print(jax.jit(work)(numpy.arange(9.0).reshape(3, 3)))
"""


def job(before="", within="", **variables):
    command = [sys.executable, "-W", "error", "-c", JOB.format(before=before, within=within)]
    printed, said, tally = kiln_run(command, env={**framework("jax"), **variables})
    assert printed.split()[-1] == "486.0"
    return counts(tally, "jax"), said


def test_cold_processes_compile_once_and_leave_no_folder_or_setting():
    ranks = in_parallel(3, lambda _: job())
    assert sorted(ranks) == [((0, 1, 0), []), ((0, 1, 0), []), ((1, 0, 0), [])]
    check = "assert jax.config.jax_compilation_cache_dir is None"
    assert job(within=check) == ((0, 1, 0), [])


def test_the_users_folder_is_used_and_served_and_the_off_switch_wins():
    folder = {"JAX_COMPILATION_CACHE_DIR": "a", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    assert job(**folder)[0] == (1, 0, 0)
    assert list(Path("a").glob("jit_work-*"))
    assert job(**folder)[0] == (0, 0, 0)
    assert job(**{**folder, "JAX_COMPILATION_CACHE_DIR": "b"})[0] == (0, 1, 0)
    assert list(Path("b").glob("jit_work-*"))
    # Plain JAX finds the entry there, so the key is JAX's own.
    command = [sys.executable, "-c", JOB.format(before="", within="")]
    logged = {**folder, "JAX_COMPILATION_CACHE_DIR": "b", "JAX_LOG_COMPILES": "1"}
    assert "cache hit for 'jit_work'" in run(*command, env={**framework("jax"), **logged}).stderr
    assert job(JAX_ENABLE_COMPILATION_CACHE="false") == ((0, 0, 1), [])


def test_what_cannot_be_served_runs_as_before_with_one_line():
    port = ReservedPort()
    address = f"127.0.0.1:{port.number}"
    distributed = (
        f"jax.distributed.initialize('{address}', 1, 0, coordinator_bind_address='{address}')"
    )
    for settings, cause in [
        ({"before": distributed}, "distributed JAX"),
        ({"within": "jax.debug.print('{}', x[0, 0])"}, "host callback"),
    ]:
        counted, (line,) = job(**settings)
        assert counted == (0, 0, 1) and cause in line


def test_a_hit_prints_what_a_compile_prints():
    command = [sys.executable, "-c", JOB.format(before="", within="")]
    plain = run(*command, env=framework("jax"))
    for _ in range(2):
        served = run("kiln", "run", "--", *command, env={**GUEST_ENV, **framework("jax")})
        assert (served.stdout, served.stderr) == (plain.stdout, plain.stderr)


def test_a_program_that_serializes_its_executables_works_when_warm():
    before = """from jax.experimental import serialize_executable as se
x = numpy.ones(4, "f")
compiled = jax.jit(lambda x: jax.numpy.sin(x) + 2).lower(x).compile()
se.deserialize_and_load(*se.serialize(compiled))(x).block_until_ready()"""
    for _ in range(2):
        (line,) = job(before)[1]
        assert "serialize_executable" in line


def test_a_dump_that_was_asked_for_is_made_each_time():
    before = "jax.jit(lambda x: x + 1, compiler_options={'xla_dump_to': 'dump'})(1.0)"
    assert [job(before)[0] for _ in range(2)] == [(1, 0, 1), (0, 1, 1)]


NAMED = """import jax, os, re, sys
def scoped(scope, **options):
    def f(x):
        with jax.named_scope(scope):
            return x * 2
    text = jax.jit(f, compiler_options=options).lower(1.0).compile().as_text()
    assert "_kiln_hook" not in text
    print(*sorted(set(re.findall(r'[^"]*\\.py|\\w+_layer', text))))
"""


def named(path, code, *flags, **variables):
    command = [sys.executable, write(path, NAMED + code).absolute()]
    printed, _, tally = kiln_run(command, *flags, env={**framework("jax"), **variables})
    return printed.split(), counts(tally, "jax")


def test_a_hit_has_the_programs_own_metadata_unless_the_user_has_set_the_switch():
    code = "for scope in 'a_layer', 'b_layer', 'a_layer': scoped(scope)"
    for path in ("owner/secret.py", "other/train.py"):
        own = str(Path(path).absolute())
        assert named(path, code) == ([own, "a_layer", own, "b_layer", own, "a_layer"], (2, 1, 0))
    switch = "jax.config.update('jax_compilation_cache_include_metadata_in_key', False)\n"
    assert named("shared.py", switch + code)[1] == (1, 2, 0)


def test_verify_compares_code_although_xla_numbers_its_modules_in_each_process():
    code = """import jax, jax.numpy as jnp, numpy, sys
def work(x): return jax.nn.softmax(jnp.sort(x) @ x.T)
def step(state, row): return (0.9 * state + jnp.tanh(row),) * 2
def loop(x): return jax.lax.scan(step, x[0], x)[1]
for name in sys.argv[1:]: jax.jit(globals()[name])(numpy.ones((4, 8)))"""
    command = [sys.executable, write("job.py", code)]
    kiln_run([*command, "work", "loop"], env=framework("jax"))
    tally = kiln_run([*command, "loop", "work"], "--verify", env=framework("jax"))[2]
    assert (counts(tally, "jax"), tally["differences"]) == ((0, 2, 0), 0)
    # XLA's code for a loop varies between compiles.
    assert {each["name"] for each in tally["uncompared"]} <= {"jit_loop"}


def test_checkouts_share_executables_under_base_dir(monkeypatch):
    top = Path.cwd()
    for checkout, expected in [("one", (1, 0, 0)), ("two", (0, 1, 0))]:
        (top / checkout).mkdir()
        monkeypatch.chdir(top / checkout)
        done = named("src/train.py", "scoped('a_layer')", "--base-dir", top)
        assert done == (["a_layer", "src/train.py"], expected)


def test_a_file_that_a_flag_or_an_option_names_is_keyed_by_its_content():
    flags = "--xla_gpu_pgle_profile_file_or_directory_path=profiles"
    code = "scoped('a_layer'); scoped('b_layer', xla_gpu_load_autotune_results_from='results')"
    for profile, results, expected in [("1", "1", 2), ("2", "1", 2), ("2", "2", 1)]:
        write("profiles/jit_f.pbtxt", profile)
        write("results", results)
        assert named("job.py", code, XLA_FLAGS=flags)[1] == (expected, 2 - expected, 0)
