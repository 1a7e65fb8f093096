"""`kiln run` with real torch.compile, on the CPU. Each run has an empty cache folder of its own."""

import sys
import tempfile
from pathlib import Path

from harness import in_parallel, run, write
from inductor_run import torch_variables
from kiln_run import counts, kiln_run

JOB = """
import os, torch
from torch._dynamo.utils import counters
group = "RANK" in os.environ
if group:
    torch.distributed.init_process_group("gloo")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] += os.environ["RANK"]
size = 4 + int(os.environ.get("RANK", 0))
x = torch.ones(size, size, requires_grad=True)
# Neither graph needs C++ to be built, which would take most of the time.
product = torch.compile(lambda x: x @ x.detach())(x)
if group:
    torch.distributed.barrier()
product.backward(torch.ones(size, size))
print(f"{product.sum():.4f} {x.grad.sum():.4f}", counters["inductor"]["fxgraph_cache_miss"])
if group:
    torch.distributed.destroy_process_group()
"""


def variables(**more):
    return {**torch_variables(tempfile.mkdtemp(dir=".")), **more}


def job(launcher=(), **more):
    command = [sys.executable, *launcher, write("job.py", JOB)]
    printed, said, tally = kiln_run(command, env=variables(**more))
    assert said == []
    return printed.split(), counts(tally, "inductor")


def test_an_entry_does_not_hold_the_value_of_a_variable():
    command = [sys.executable, write("job.py", JOB)]
    kiln_run(command, "--record", "recording", env=variables(TORCH_COMPILE_CACHE_KEY_TAG="s3cr3t"))
    stored = [path.read_bytes() for path in Path("recording").glob("*/*")]
    assert len(stored) > 3 and not any(b"s3cr3t" in each for each in stored)


def test_graphs_start_warm_and_the_users_switches_and_cpu_are_heeded():
    plain = run(sys.executable, write("job.py", JOB), env=variables()).stdout.split()
    assert job() == (plain, (2, 0, 0))
    assert job() == ([*plain[:2], "0"], (0, 2, 0))
    checked = kiln_run([sys.executable, "job.py"], "--verify", env=variables())[2]
    # The third entry is the autograd graph.
    assert counts(checked, "inductor", ("verified", "differences", "not_compared")) == (3, 0, 0)
    assert job(ATEN_CPU_CAPABILITY="default")[1] == (2, 0, 0)
    for switch in ("TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE", "TORCHINDUCTOR_FX_GRAPH_CACHE"):
        assert job(**{switch: "0"})[1] == (0, 0, 2)


def test_cold_processes_compile_each_graph_once():
    write("job.py", JOB)
    ranks = in_parallel(2, lambda _: kiln_run([sys.executable, "job.py"], env=variables())[2])
    assert sum(counts(tally, "inductor")[0] for tally in ranks) == 2


def test_a_process_group_ends_when_only_one_rank_hits():
    # As torchrun sets it. It is in the key.
    job(OMP_NUM_THREADS="1")
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    assert job(torchrun, GLOO_SOCKET_IFNAME="lo")[1] == (2, 2, 0)


NAMES = """
import torch._inductor.config
from torch._dynamo.funcname_cache import get_funcname
print([get_funcname("large.py", line) for line in (1, 2, 3, 5000)])
"""


def test_dynamos_table_of_a_large_file_is_served_until_the_file_changes():
    for name, built in (("first", 1), ("first", 0), ("other", 1)):
        write("large.py", f"class Model:\n  def {name}(self):\n" + "    x = 1 + 2\n" * 4000)
        printed, said, tally = kiln_run([sys.executable, "-c", NAMES], env=variables())
        assert (printed, said) == (f"{['Model', *[f'Model.{name}'] * 2, None]}\n", [])
        assert counts(tally, "inductor", ("other_builds", "other_hits")) == (built, 1 - built)
