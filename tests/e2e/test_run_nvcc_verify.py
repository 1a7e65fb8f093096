"""`kiln run --verify` tells a wrong entry from what varies between honest runs of nvcc."""

import shutil
from pathlib import Path

import pytest
from harness import write
from kiln_run import counts, kiln_run
from nvcc_run import COMPILED, KERNEL, SMALL, nvcc, nvcc_path, preloading

pytestmark = pytest.mark.nvcc

VERDICTS = ("verified", "differences", "not_compared")
# Its internal name holds a hash of the source's path, which the key leaves out.
HIDDEN = "namespace { __attribute__((device, noinline)) int f(int n) { return n * n; } }\n"
# Changes the preprocessor's -DVALUE=1 in a way that the tracer cannot see.
HIDDEN_INPUT = """
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
__attribute__((constructor)) static void change(int count, char** words) {
  if (syscall(SYS_faccessat, AT_FDCWD, "changed", F_OK)) return;
  for (int i = 0; i < count; ++i) if (!strcmp(words[i], "VALUE=1")) words[i][6] = '2';
}
"""


def verify(*arguments, **settings):
    _, said, tally = kiln_run([nvcc_path(), *arguments], "--verify", **settings)
    return counts(tally, "nvcc", VERDICTS), said + [each["detail"] for each in tally["uncompared"]]


@pytest.mark.compat
def test_temporary_names_times_and_a_move_are_no_difference():
    write("a/k.cu", f"{HIDDEN}#define VALUE f(*p)\n{KERNEL}")
    flags = ["-c", "-MD", "-Xptxas", "-v", "-Xfatbin", "-compress-all"]
    assert nvcc(*flags, "a/k.cu") == COMPILED
    shutil.move("a", "b")
    assert verify(*flags, "b/k.cu") == ((1, 0, 0), [])


def test_the_code_of_a_debug_object_is_compared_although_the_rest_never_repeats():
    write("k.cu", KERNEL)
    env = preloading("change.so", HIDDEN_INPUT)
    arguments = ["-c", "-g", "-DVALUE=1", "k.cu"]
    assert nvcc(*arguments, env=env) == COMPILED
    write("changed", "")
    verdicts, (line,) = verify(*arguments, env=env, status=1)
    assert verdicts == (0, 1, 0) and "in its GPU code; it has been evicted" in line


def test_a_generated_folder_in_the_result_is_not_compared():
    write("k.cu", f"#define VALUE 1\n{KERNEL}")
    command = ["sh", "-ec", 'sleep 0.05; d=$(mktemp -d); cp k.cu $d; "$@" $d/k.cu', "sh"]
    command += [nvcc_path(), "-ptx", "-lineinfo", *SMALL]
    Path("tmp").mkdir()
    for _ in range(2):
        tally = kiln_run(command, "--verify", env={"TMPDIR": str(Path("tmp").absolute())})[2]
    assert counts(tally, "nvcc", VERDICTS) == (0, 0, 1)
    assert "temporary folder" in tally["uncompared"][0]["detail"]
