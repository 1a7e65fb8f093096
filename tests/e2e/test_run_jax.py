"""`kiln run` with real JAX, on the CPU."""

import socket
import sys
from pathlib import Path

from harness import GUEST_ENV, in_parallel, run
from kiln_run import counts, framework, kiln_run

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
    assert job(JAX_ENABLE_COMPILATION_CACHE="false")[0] == (0, 0, 0)


def test_what_cannot_be_served_runs_as_before_with_one_line():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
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
    assert [job(before)[0] for _ in range(2)] == [(1, 0, 0), (0, 1, 0)]
