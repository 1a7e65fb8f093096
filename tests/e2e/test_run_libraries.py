"""`kiln run`: each process has the NVRTC that it would have loaded, and no other change."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, EMPTY_KERNEL, GUEST_ENV, RELEASE, SANITIZER, Release, cli, run, write
from kiln_run import ARCH, DRIVER, OTHER, build_c, driver, through_kiln

# Prints the banner of the PTX, which names the build that made it.
BANNER = """
#include <stdio.h>
#include <string.h>
int nvrtcCreateProgram(), nvrtcCompileProgram(), nvrtcGetPTX();
int (*table[])() = {nvrtcCreateProgram, nvrtcCompileProgram, nvrtcGetPTX};
int banner() {
  static char ptx[1 << 20];
  void* p;
  if (table[0](&p, "", 0L, 0, 0L, 0L) || table[1](p, 0, 0L) || nvrtcGetPTX(p, ptx)) return 1;
  return puts(strtok(strstr(ptx, "release"), "\\n")) < 0;
}
"""
MAIN = BANNER + "int main() { return banner(); }"
ONE_CASE = [{"source": EMPTY_KERNEL, "options": [ARCH]}]


def linking(release):
    """With the builtins, which NVRTC does not find by itself in 13.0 or under ASan."""
    folder = release.library.parent
    builtins = folder.glob("libnvrtc-builtins.so.*")
    return [f"-Wl,--no-as-needed,-rpath,{folder}", release.library, *builtins]


def same_as_without(command, tally, env=None):
    expected = run(*command, env={**GUEST_ENV, **(env or {})}).stdout
    assert through_kiln(None, command, env=env) == (expected, [], tally)
    return expected


def python(script):
    return [sys.executable, "-c", f"import sys; sys.path.append({str(DRIVER.parent)!r})\n{script}"]


@pytest.mark.compat
def test_programs_behind_a_script_and_timeout_get_the_releases_that_they_were_linked_with():
    ours = build_c("ours", MAIN, *linking(RELEASE))
    other = build_c("other", MAIN, "-fno-pic", "-no-pie", *linking(OTHER))
    printed = same_as_without(["timeout", "200", "sh", "-c", f"{ours} && {other}"], (2, 0, 0))
    assert len(set(printed.splitlines())) == 2


def test_a_program_keeps_its_own_build_of_the_environments_major_release():
    own = build_c("own", MAIN, *linking(Release("current")))
    env = {"PYTHONPATH": str(Release("13.0").folder)}
    same_as_without(["timeout", "200", own], (1, 0, 0), env)


def test_one_process_is_served_by_each_library_that_it_loads_by_path():
    script = f"""
import direct_nvrtc
for path in {[str(each.library) for each in (RELEASE, OTHER)]}:
    program = direct_nvrtc.Program(direct_nvrtc.load(path), {EMPTY_KERNEL!r})
    print(program.compile([]), program.get("PTX"))
"""
    same_as_without(python(script), (2, 0, 0))


def test_a_library_that_is_closed_is_served_when_it_is_opened_again():
    script = f"""
import _ctypes, direct_nvrtc
for path in {[str(each.library) for each in (RELEASE, OTHER, RELEASE)]}:
    library = direct_nvrtc.load(path)
    program = direct_nvrtc.Program(library, {EMPTY_KERNEL!r})
    print(program.compile([]), program.get("PTX"))
    _ctypes.dlclose(library._handle)
"""
    same_as_without(python(script), (2, 1, 0))


def test_addresses_that_a_local_library_took_are_served_when_another_calls_them():
    """As in PyTorch."""
    plugins = [
        str(build_c(f"{number}.so", BANNER, "-shared", *linking(release)))
        for number, release in enumerate((RELEASE, OTHER))
    ]
    script = f"""
import ctypes
from ctypes import byref, c_void_p
for path in {plugins}:
    table = (c_void_p * 3).in_dll(ctypes.CDLL(path), "table")
    create, compile, get = map(ctypes.CFUNCTYPE(ctypes.c_int), table)
    p, ptx = c_void_p(), ctypes.create_string_buffer(1 << 20)
    print(create(byref(p), {EMPTY_KERNEL.encode()}, None, 0, None, None), compile(p, 0, None))
    print(get(p, ptx), ptx.value)
"""
    same_as_without(python(script), (2, 0, 0))


@pytest.mark.compat
def test_a_probe_finds_only_what_the_real_library_has():
    symbols = run("nm", "-D", "--defined-only", RELEASE.library, OTHER.library).stdout.split()
    names = sorted({word.split("@")[0] for word in symbols if word.startswith("nvrtc")})
    script = f"""
import ctypes
def probe(library): print([name for name in {names} if hasattr(library, name)])
probe(ctypes.CDLL(None))
probe(ctypes.CDLL({str(RELEASE.library)!r}))
probe(ctypes.CDLL(None))
ctypes.CDLL({str(RELEASE.library)!r}, ctypes.RTLD_GLOBAL)
probe(ctypes.CDLL(None))
"""
    assert "nvrtcGetPTX" in same_as_without(python(script), (0, 0, 0))


def test_dlsym_keeps_its_caller_and_its_errors():
    local = """
      #define _GNU_SOURCE
      #include <dlfcn.h>
      #include <stdio.h>
      int local() { return 1; }
      void report() {
        printf("%d %d\\n", !dlsym(RTLD_DEFAULT, "local"), !dlsym(RTLD_NEXT, "local"));
        const char* names[] = {"nvrtcGetPTX", "nvrtcGetNVVM", "nvrtcSetFlowCallback", "nvrtcNo"};
        for (int i = 0; i < 4; ++i) {
          void* found = dlsym(RTLD_DEFAULT, names[i]);
          const char* error = dlerror();
          printf("%d %s\\n", !found, error ? error : "");
        }
      }"""
    plugin = build_c("local.so", local, "-shared", *linking(RELEASE))
    printed = same_as_without(python(f"import ctypes; ctypes.CDLL('{plugin}').report()"), (0, 0, 0))
    assert printed.startswith("0 1\n0 \n")


@pytest.mark.parametrize("how", ["preloaded", "linked"])
def test_a_tracer_in_front_of_nvrtc_still_sees_its_calls_and_their_output(how):
    tracer = """
      #define _GNU_SOURCE
      #include <dlfcn.h>
      #include <stdio.h>
      int nvrtcGetPTX(void* program, char* ptx) {
        puts("traced");
        return ((int (*)())dlsym(RTLD_NEXT, "nvrtcGetPTX"))(program, ptx);
      }"""
    # The program is linked before the tracer has the function, so it asks for NVRTC's version.
    library = build_c("tracer.so", "", "-shared")
    needed = ["-Wl,--no-as-needed", library] if how == "linked" else []
    program = build_c("program", MAIN, *needed, *linking(RELEASE))
    build_c("tracer.so", tracer, "-shared")
    env = {"LD_PRELOAD": f"{SANITIZER} {library}"} if how == "preloaded" else {}
    printed, said, tally = through_kiln(None, [program], env=env)
    assert printed == run(program, env=env).stdout and printed.startswith("traced\nrelease")
    assert tally == (0, 0, 1) and "its own nvrtcGetPTX" in said[0]


def test_a_library_is_followed_through_a_change_of_folder_but_not_past_its_replacement():
    shutil.copytree(RELEASE.library.parent, "lib", copy_function=lambda a, b: Path(b).symlink_to(a))
    script = f"""
import os, direct_nvrtc
library = direct_nvrtc.load("lib/{RELEASE.library.name}")
os.chdir("lib")
if len(sys.argv) > 1:
    os.remove("{RELEASE.library.name}")
    os.symlink(sys.argv[1], "{RELEASE.library.name}")
program = direct_nvrtc.Program(library, {EMPTY_KERNEL!r})
print(program.compile([]), program.get("PTX"))
"""
    expected = same_as_without(python(script), (1, 0, 0))
    printed, said, tally = through_kiln(None, [*python(script), OTHER.library])
    assert (printed, tally) == (expected, (0, 0, 1)) and "has been replaced" in said[0]


def test_a_fork_during_another_threads_first_call_leaves_a_healthy_child():
    source = """
      #include <pthread.h>
      #include <stdatomic.h>
      #include <stdio.h>
      #include <sys/wait.h>
      #include <unistd.h>
      int nvrtcGetPTXSize(), nvrtcCreateProgram(), nvrtcCompileProgram();
      atomic_int begun, done;
      void* first(void* unused) { begun = 1; nvrtcGetPTXSize(0L, 0L); done = 1; return unused; }
      int compile() {
        void* p;
        alarm(30);
        return nvrtcCreateProgram(&p, "", 0L, 0, 0L, 0L) || nvrtcCompileProgram(p, 0, 0L);
      }
      int main() {
        pthread_t thread;
        pthread_create(&thread, 0, first, 0);
        int status, failed = 0;
        while (!begun) {}
        for (int n = 0; n == 0 || (n < 8 && !done); ++n) {
          if (fork() == 0) _exit(compile());
          usleep(n * 300);
        }
        while (wait(&status) > 0) failed += status != 0;
        pthread_join(thread, 0);
        printf("%d failed\\n", failed);
      }"""
    program = build_c("forks", source, "-pthread", *linking(RELEASE))
    script = f"for n in $(seq 10); do {program}; done"
    # With no daemon, the real library has to work in the children.
    assert (
        through_kiln(None, ["sh", "-c", script], "--server", "unix:nothing")[0] == "0 failed\n" * 10
    )


@pytest.mark.skipif(bool(SANITIZER), reason="the drop-in needs ASan itself")
@pytest.mark.parametrize(
    ("own_defaults", "prefix"),
    [
        ("", ["env", "ASAN_OPTIONS=detect_leaks=0"]),
        ('const char* __asan_default_options() { return "detect_leaks=0"; }', []),
    ],
)
def test_a_program_built_with_asan_is_served(own_defaults, prefix):
    program = build_c("checked", MAIN + own_defaults, "-fsanitize=address", *linking(RELEASE))
    same_as_without([*prefix, program], (1, 0, 0))


def test_a_child_that_never_compiles_loads_the_drop_in_and_nothing_else():
    def libraries(maps):
        return {Path(line.split()[-1]).name for line in maps.splitlines() if ".so" in line}

    command = ["cat", "/proc/self/maps"]
    added = libraries(through_kiln(None, command)[0]) - libraries(
        run(*command, env=GUEST_ENV).stdout
    )
    assert {name for name in added if not name.startswith(("libm.", "libubsan"))} == {
        "libkiln_drop_in.so"
    }
    exported = run("nm", "-DCj", "--defined-only", BUILD / "lib/kiln/libkiln_drop_in.so").stdout
    others = {
        name
        for name in exported.splitlines()
        if not name.startswith(("nv", "__nv", "libnv", "__odr_asan"))
    }
    interposed = {"dlsym", "fopen", "fopen64", "fclose", "access"}
    assert others == {"KILN", "__asan_default_options", "KilnFetchXlaTuningsWith", *interposed}


def test_the_named_nvrtc_takes_the_place_of_the_programs():
    current = Release("current")
    folder = Path("odd: name").absolute()
    folder.mkdir()
    for library in current.library.parent.glob("libnvrtc*"):
        (folder / library.name).symlink_to(library)
    program = build_c("program", MAIN, *linking(Release("13.0")))
    printed, said, tally = through_kiln(folder, [program])
    assert ("release {}.{},".format(*current.version) in printed, said, tally) == (
        True,
        [],
        (1, 0, 0),
    )


def test_print_nvrtc_names_what_was_loaded_or_else_what_the_environment_has():
    _, said, _ = through_kiln(None, driver(OTHER.library, ONE_CASE * 2), "--print-nvrtc")
    assert len(said) == 1 and said[0].startswith(f"kiln: using {OTHER.library.resolve()} (build ")
    assert cli("run", "--print-nvrtc").stdout.split()[0] == str(RELEASE.library.resolve())

    run(sys.executable, "-m", "venv", "--without-pip", "env")
    site = next(Path("env/lib").glob("python*")) / "site-packages"
    (site / "nvidia").symlink_to(OTHER.folder / "nvidia")
    _, said, _ = through_kiln(None, ["env/bin/python", "-c", "pass"], "--print-nvrtc")
    assert str(OTHER.library.resolve()) in said[0]


def test_nothing_is_run_but_the_command():
    for name in ("python_job.sh", "python3"):
        write(name, '#!/bin/sh\necho "$0 $*" >>runs').chmod(0o755)
    for flags in ([], ["--print-nvrtc"]):
        through_kiln(None, ["./python_job.sh", "argument"], *flags)
    assert Path("runs").read_text() == "./python_job.sh argument\n" * 2


def test_a_process_that_clears_its_environment_is_still_served():
    script = f"""
import os, direct_nvrtc
os.environ.clear()
program = direct_nvrtc.Program(direct_nvrtc.load("{RELEASE.library}"), {EMPTY_KERNEL!r})
print(program.compile([]), program.get("PTX"))
"""
    same_as_without(python(script), (1, 0, 0))
