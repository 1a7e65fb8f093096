"""The host's C and C++ compilers under `kiln run`, each result beside the plain compiler's."""

import os
import re
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from harness import GUEST_ENV, cli, missing_tool, run, write
from kiln_run import build_c, counts, kiln_run
from nvcc_run import COMPILED, FELL_BACK, HIT, IGNORED, define

MAIN = '#include "value.h"\nint main(void) { return VALUE; }\n'


@pytest.fixture(params=["gcc", "clang"])
def cc(request):
    write("k.c", MAIN)
    define("value.h", 1)
    return shutil.which(request.param) or missing_tool(f"{request.param} is not installed")


@pytest.fixture
def clang():
    return shutil.which("clang") or missing_tool("clang is not installed")


def served(*command, flags=(), **settings):
    """Returns the counts, and Kiln's lines if there are any."""
    _, said, tally = kiln_run(command, *flags, **settings)
    return (counts(tally, "cxx"), *said) if said else counts(tally, "cxx")


def taken(files, folder="."):
    """Removes the files, and returns the mode and the content of each."""
    paths = [Path(folder, name) for name in files]
    found = [(stat.S_IMODE(path.stat().st_mode), path.read_bytes()) for path in paths]
    for path in paths:
        path.unlink()
    return found


def as_plain(command, files, expected, **settings):
    run(*command, **settings)
    plain = taken(files, settings.get("cwd", "."))
    assert served(*command, **settings) == expected
    assert taken(files, settings.get("cwd", ".")) == plain


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        ("-c k.c -g -MMD -MP", ["k.o", "k.d"]),
        ("-S -xc++ k.c -MD -MF deps -MT one -MT two", ["k.s", "deps"]),
        ("k.c -O2 -lm -march=native", ["a.out"]),
        ("k.c -shared -fPIC -olibk.so -fuse-ld=gold", ["libk.so"]),
        ("k.c -shared -fPIC -o libk.so -fuse-ld=lld", ["libk.so"]),
    ],
)
def test_a_hit_is_the_plain_result_and_an_edit_misses(cc, arguments, files):
    if "lld" in arguments and not shutil.which("ld.lld"):
        missing_tool("lld is not installed")
    command = [cc, *arguments.split()]
    as_plain(command, files, COMPILED)
    as_plain(command, files, HIT)
    define("value.h", 2)
    as_plain(command, files, COMPILED)


def test_a_link_follows_its_libraries_and_the_name_of_its_output(cc):
    write("k.c", "int value(void);\nint main(void) { return value(); }\n")
    write("versions", "ONE { global: *; };\n")

    def library(path, value, more=""):
        write("value.c", f"int value(void) {{ return {value}; }}\n{more}")
        if path.endswith(".a"):
            run("sh", "-c", f"{cc} -c -fPIC value.c && ar rc {path} value.o")
        else:
            run(cc, "-shared", "-fPIC", "value.c", "-o", path)

    Path("first").mkdir()
    command = [cc, "k.c", "-shared", "-fPIC", "-Lfirst", "-L.", "-lvalue"]
    command += ["-Wl,--version-script=versions", "-o"]
    for change in [("libvalue.a", 1), ("libvalue.a", 2), ("first/libvalue.so", 3)]:
        library(*change)
        as_plain([*command, "k.so"], ["k.so"], COMPILED)
    library("first/libvalue.so", 3, '__asm__(".section .gnu.warning.value\\n.string \\"old\\"");')
    assert "old" in run("kiln", "run", "--", *command, "k.so", env=GUEST_ENV).stderr
    as_plain([*command, "other.so"], ["other.so"], COMPILED)


@pytest.mark.parametrize(("called", "status"), [("tmpnam", 0), ("undefined", 1)])
def test_a_linkers_message_names_the_callers_temporary_folder(cc, called, status):
    write("k.c", f"char* {called}(char*);\nint main(void) {{ return !{called}(0); }}\n")
    for name in ("first", "second"):
        os.mkdir(name)
        env = {**GUEST_ENV, "TMPDIR": os.path.abspath(name)}
        plain = run(cc, "k.c", env=env, status=status).stderr
        flags = ["--require-hit"] if (name, status) == ("second", 0) else []
        through_kiln = cli("run", *flags, "--", cc, "k.c", env=env, status=status).stderr
        assert env["TMPDIR"] in plain
        assert re.sub(r"[\w-]+\.o\b", "", through_kiln) == re.sub(r"[\w-]+\.o\b", "", plain)


def test_a_link_of_several_sources_follows_each_and_may_have_any_name(cc):
    def link(output, expected):
        as_plain([cc, "-shared", "-fPIC", "k.c", "second.c", "-o", output], [output], expected)

    write("second.c", '#include "second.h"\nint second = VALUE;\n')
    define("second.h", 1)
    link("one-name.so", COMPILED)
    link("another-name.so", HIT)
    define("second.h", 2)
    link("one-name.so", COMPILED)
    write("second.c", "int second = 3;\n")
    link("one-name.so", COMPILED)


def test_native_in_a_response_file_keys_the_processor():
    write("k.c", "int f(void) { return 1; }\n")
    write("flags", "-march=native\n")
    command = ["gcc", "-c", "k.c", "@flags"]
    _, _, tally = kiln_run(command, "--record", "recording")
    entries = b"".join(path.read_bytes() for path in Path().glob("recording/entries/*"))
    assert counts(tally, "cxx") == COMPILED and b'"the processor"' in entries
    assert served(*command) == HIT


def test_another_checkout_hits_only_under_base_dir(cc):
    def build(name, *flags):
        source = write(f"{name}/src/k.c", 'const char* file = __FILE__;\n#include "value.h"\n')
        include = define(f"{name}/include/value.h", 1).parent
        command = [cc, "-g", "-c", source.absolute(), f"-I{include.absolute()}", "-MD"]
        outcome = served(*command, flags=flags, cwd=name)
        assert str(include.absolute()) in Path(name, "k.d").read_text()
        return outcome, Path(name, "k.o").read_bytes()

    assert build("one")[0] == build("two")[0] == COMPILED
    first, second = (build(name, "--base-dir", Path(name).absolute()) for name in ("one", "two"))
    assert (first[0], second[0]) == (COMPILED, HIT)
    assert first[1] == second[1] and os.getcwd().encode() not in first[1]


def test_generated_source_hits_from_any_folder(cc):
    temporary = {"TMPDIR": tempfile.mkdtemp(dir=Path.cwd())}
    # File times lag by a clock tick, so a folder that is made at once can seem older than the run.
    script = "sleep 0.05; cd $1; d=$(mktemp -d); "
    script += 'echo "int x;" >$d/main.c; $0 $d/main.c -shared -I$d -o $d/m.so'
    for folder, expected in [(".", COMPILED), ("/", HIT)]:
        assert served("sh", "-c", script, cc, folder, env=temporary) == expected
    for folder, expected in [("one", COMPILED), ("two", HIT)]:
        source = write(f"{folder}/ab/cab{'a' * 49}.main.cpp", "int x;\n").absolute()
        source.with_name("build").mkdir()
        assert served(cc, "-g1", "-c", source, cwd=source.with_name("build")) == expected


def test_a_precompiled_header_and_its_user_hit():
    write("all.h", "#include <cstddef>\n#define VALUE 4\n")
    write("k.cc", "int value = VALUE;\n")
    script = "g++ -x c++-header all.h -o all.h.gch && g++ -H -c -include all.h k.cc"
    for expected in [(2, 0, 0), (0, 2, 0)]:
        done = run("kiln", "run", "--summary", "--", "sh", "-c", script, env=GUEST_ENV)
        assert "! ./all.h.gch" in done.stderr
        assert "{} compiles, {} hits, {} fall-backs".format(*expected) in done.stderr
        taken(["all.h.gch", "k.o"])


def test_another_release_of_a_program_or_a_library_misses():
    write("k.c", "int x;\n")
    own = Path(run("gcc", "-print-prog-name=cc1").stdout.strip())
    command = ["gcc", "-c", "k.c", "-Bbin/"]
    assert [served(*command), served(*command)] == [COMPILED, HIT]
    write("bin/cc1", "").write_bytes(own.read_bytes() + b"newer")
    Path("bin/cc1").chmod(0o755)
    _, _, tally = kiln_run(command)
    assert [miss["reason"] for miss in tally["misses"]] == ["compiler_changed"]

    library = next(word for word in run("ldd", own).stdout.split() if "/libmpfr" in word)
    assert served(*command, env={"LD_LIBRARY_PATH": "lib"}) == HIT
    write(f"lib/{Path(library).name}", "").write_bytes(Path(library).read_bytes() + b"newer")
    assert served(*command, env={"LD_LIBRARY_PATH": "lib"}) == COMPILED


def test_what_a_script_reads_is_keyed():
    write("k.c", "int x;\n")
    script = '#!/bin/sh\n[ -e marker ] && N=9\nexec /usr/bin/as --defsym n=${N:-0} "$@"\n'
    write("bin/as", script).chmod(0o755)
    command = ["gcc", "-c", "k.c", "-Bbin/"]
    for env, expected in [({}, COMPILED), ({}, HIT), ({"N": "1"}, COMPILED)]:
        as_plain(command, ["k.o"], expected, env=env)
    write("marker", "")
    as_plain(command, ["k.o"], COMPILED)


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        ("const char* t = __TIME__;", "-c", "__TIME__"),
        ("const char* t = __TIMESTAMP__;", "-c", "__TIMESTAMP__"),
        ("", "-c -g -gsplit-dwarf", "-gsplit-dwarf"),
        ("", "-c -flto", "-flto"),
        ("", "-c --coverage", ""),
        ("", "-c value.c", "several sources"),
        ("", "-shared -Wl,--build-id=uuid -o k.o", "--build-id=uuid"),
    ],
)
def test_what_cannot_be_cached_runs_as_it_is_and_says_why(cc, source, arguments, cause):
    write("k.c", source)
    write("value.c", "")
    for _ in range(2):
        counted, line = served(cc, "k.c", *arguments.split())
        assert counted == FELL_BACK and cause in line
        taken(["k.o"])


def test_clangs_recorded_flags_are_the_users_own(clang):
    write("k.c", "int x;\n")
    command = [clang, "-c", "-frecord-command-line", "k.c"]
    run(*command)
    plain = taken(["k.o"])
    assert (served(*command)[0], taken(["k.o"])) == (FELL_BACK, plain)


def test_what_compiles_nothing_is_not_counted(cc):
    run(cc, "-c", "k.c")
    for arguments in ["--version", "-E k.c", "k.o -o k", "-c k.c -o /dev/null"]:
        assert served(cc, *arguments.split()) == IGNORED


def test_a_plugin_that_is_named_by_a_relative_path_is_keyed(clang):
    write("k.c", "int x;\n")
    for word in ("one", "two"):
        greeting = f'__attribute__((constructor)) void f() {{ puts("{word}"); }}'
        build_c("plugin.so", f"#include <stdio.h>\n{greeting}", "-shared")
        assert kiln_run([clang, "-c", "k.c", "-fplugin=./plugin.so"])[0] == f"{word}\n"


def test_a_response_file_may_hold_the_whole_command(cc):
    write("inner", '-DTEXT=\'"a b"\' -o "the object"\n')
    write("outer", "-c k.c\n@inner -DONE=\\ 1\n")
    write("k.c", "const char* text = TEXT; int one = ONE;\n")
    for expected in (COMPILED, HIT):
        as_plain([cc, "@outer"], ["the object"], expected)
    write("objects", "k.o -o k.so -shared")
    run(cc, "@outer", "-fPIC", "-o", "k.o")
    assert served(cc, "@objects") == IGNORED


def test_clang_refuses_a_precompiled_header_whose_source_was_touched(clang):
    os.utime(write("all.h", "enum { VALUE = 1 };\n"), (1000, 1000))
    run(clang, "-x", "c-header", "all.h", "-o", "all.pch")
    command = [clang, "-include-pch", "all.pch", "-c", write("k.c", "int v = VALUE;\n")]
    assert [served(*command), served(*command)] == [COMPILED, HIT]
    os.utime("all.h", (2000, 2000))
    assert served(*command, status=1) == COMPILED


def test_a_warning_with_a_real_path_names_the_callers_own_file(clang):
    for folder in ("one", "two"):
        source = write(f"{folder}/k.c", "#warning here\n")
        command = [clang, "-fdiagnostics-absolute-paths", "-c", "k.c"]
        said = run("kiln", "run", "--", *command, cwd=folder, env=GUEST_ENV).stderr
        assert str(source.absolute()) in said


@pytest.mark.parametrize("mode", ["-S", "-c"])
def test_an_old_output_is_treated_as_the_compiler_treats_it(cc, mode):
    def outcome(folder, *prefix):
        write(f"{folder}/target", "old")
        Path(folder, "link").symlink_to("target")
        write(f"{folder}/empty", "").chmod(0o600)
        os.link(f"{folder}/empty", f"{folder}/twin")
        for name in ("link", "empty"):
            run(*prefix, cc, mode, "k.c", "-o", f"{folder}/{name}", env=GUEST_ENV if prefix else {})
        files = sorted(Path(folder).iterdir())
        return [(path.name, path.lstat().st_mode, path.read_bytes()) for path in files]

    assert outcome("served", "kiln", "run", "--") == outcome("plain")
