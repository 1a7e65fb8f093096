"""What nvcc's misses are put down to, where one change brings many others with it."""

import os
import shutil
from pathlib import Path

import pytest
from harness import cli, write
from kiln_run import kiln_run
from nvcc_run import KERNEL, SMALL, define, nvcc_path, value_in

pytestmark = pytest.mark.nvcc


def cause(*arguments, flags=(), env=None):
    tally = kiln_run([nvcc_path(), *SMALL, *arguments], *flags, env=env)[2]
    (miss,) = tally["misses"]
    assert miss["name"] == "k.cu"
    return miss["reason"], *miss["changed"]


def test_the_real_cause_stands_alone():
    write("k.cu", f"#include <tile.h>\n#include <value.h>\n{KERNEL}")
    write("include/tile.h", "")
    define("one/value.h", 1)
    define("two/value.h", 2)
    command, env = ["k.cu", "-Iinclude"], {"CPATH": "one", "LANG": "C"}
    assert cause("-ptx", *command, env=env) == ("never_seen",)
    env["CPATH"] = "two"
    assert cause("-ptx", *command, env=env) == ("variable_changed", "CPATH")
    # More programs run, and ptxas notes the files' paths and times.
    command += ["-cubin", "-lineinfo"]
    assert cause(*command, env=env) == ("option_changed", "-cubin", "-lineinfo", "-ptx")
    write("include/new.h", "#warning a warning\n")
    write("include/tile.h", '#include "new.h"\n#include <stdint.h>\n')
    assert cause(*command, env=env) == ("file_changed", "include/tile.h")
    os.utime("k.cu", (1000, 1000))
    assert cause(*command, env=env) == ("input_changed", "the time of k.cu")


def test_an_equal_header_is_not_blamed_for_a_move():
    write("a/k.cu", f'#include "value.h"\n{KERNEL}')
    write("a/include/value.h", "#define VALUE sizeof __FILE__\n")
    shutil.copytree("a", "b")
    for tree, reason in (("a", "never_seen"), ("b", "path_changed")):
        folder = Path(tree).absolute()
        found, *names = cause("-ptx", folder / "k.cu", f"-I{folder}/include")
        assert found == reason and not any("value.h" in name for name in names)


def test_a_folder_in_a_variable_is_neither_stored_nor_recorded():
    write("k.cu", f"#include <value.h>\n{KERNEL}")
    define("secret-one/value.h", 1)
    folders = [str(Path(name).absolute()) for name in ("secret-absent", "secret-one")]
    env, flags = {"CPATH": "/:".join(folders)}, ["--record", "recording"]
    assert cause("-ptx", "k.cu", flags=flags, env=env) == ("never_seen",)
    kiln_run([nvcc_path(), *SMALL, "-ptx", "k.cu"], "--require-hit", env=env)
    define("secret-one/value.h", 2)
    assert cause("-ptx", "k.cu", flags=flags, env=env) == ("file_changed", "$CPATH/value.h")
    define("secret-absent/value.h", 3)
    assert cause("-ptx", "k.cu", flags=flags, env=env)[0] == "file_changed"
    assert value_in("k.ptx") == 3
    # A recording has all that the daemon was sent.
    assert not any(b"secret-" in path.read_bytes() for path in Path("recording").glob("*/*"))


def test_a_recorded_hit_explains_a_miss_in_another_cache(monkeypatch):
    name = "__attribute__((device)) const char* name = __FILE__;\n"
    write("a/k.cu", name + KERNEL)
    assert cause("-ptx", "-DVALUE=1", "a/k.cu") == ("never_seen",)
    command = [nvcc_path(), *SMALL, "-ptx", "-DVALUE=1", "a/k.cu"]
    kiln_run(command, "--record", "recording", "--require-hit")
    cli("daemon", "stop")
    monkeypatch.setenv("KILN_CACHE", str(Path("empty.db").absolute()))
    monkeypatch.setenv("KILN_TRUST_CALLER_ENTRIES", "1")
    cli("warm", "recording")
    assert cause("-ptx", "-DVALUE=2", "a/k.cu") == ("option_changed", "-DVALUE")
    shutil.move("a", "b")
    assert cause("-ptx", "-DVALUE=2", "b/k.cu") == ("path_changed", "the source's folder")
