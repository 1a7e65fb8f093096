"""The Python hook itself, with no framework or with one of a shape that it does not know."""

import json
import re
import shutil
import sys

import pytest
from harness import BUILD, GUEST_ENV, cli, run, write
from kiln_run import counts, kiln_run


def python(code):
    return [sys.executable, "-c", code]


def test_it_runs_the_sitecustomize_that_it_hides_once_also_in_a_nested_run():
    write("site/sitecustomize.py", "print('hidden')\nvalue = 7\n")
    command = python("import sitecustomize; print(sitecustomize.value)")
    for prefix in ([], ["kiln", "run", "--"]):
        assert kiln_run([*prefix, *command], env={"PYTHONPATH": "site"})[0] == "hidden\n7\n"


def test_it_imports_no_framework_and_sets_none_of_their_variables():
    command = python("import json, os, sys; print(json.dumps([*sys.modules, *os.environ]))")
    plain = set(json.loads(run(*command).stdout))
    added = set(json.loads(kiln_run(command)[0])) - plain - {"sitecustomize", "__future__"}
    ours = ("_kiln_hook", "KILN_", "LD_PRELOAD", "ASAN_OPTIONS", "importlib", "warnings")
    assert [name for name in added if not name.startswith(ours)] == []


@pytest.mark.parametrize(
    ("tool", "files"),
    [
        ("triton", {"triton/__init__.py": "jit = 1"}),
        (
            "triton",
            {
                "triton/__init__.py": "from .compiler import compiler\njit = 1",
                "triton/compiler/compiler.py": "def compile(program): pass",
            },
        ),
        ("jax", {"jax/__init__.py": "jit = 1"}),
        ("inductor", {"torch/_inductor/compile_fx.py": ""}),
    ],
)
def test_a_shape_that_it_does_not_know_runs_as_before_with_one_line(tool, files):
    for path, text in files.items():
        write(path, text)
    module = next(iter(files)).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    command = python(f"import {module} as m; print(type(m.__loader__), type(m.__spec__.loader))")
    printed, (line,), tally = kiln_run(command)
    assert printed == run(*command).stdout
    assert re.search(rf"does not know this release: .* at ({tool}/)?\w+\.py:\d+$", line)
    assert counts(tally, tool) == (0, 0, 1)


def test_a_new_argument_of_a_wrapped_function_reaches_the_framework():
    write("torch/_inductor/utils.py", "def should_use_remote_fx_graph_cache(why=0): return why")
    write(
        "triton/compiler/compiler.py",
        "def compile(src, more=0): return more\nmake_backend = compile",
    )
    command = python(
        "from torch._inductor.utils import should_use_remote_fx_graph_cache as switch\n"
        "from triton.compiler.compiler import compile\n"
        "print(switch(1), switch(why=2), compile('k'), compile('k', 3), compile('k', more=4))"
    )
    printed, said, _ = kiln_run(command)
    assert printed == "1 2 0 3 4\n"
    assert any("does not know the argument 'more' of compile" in line for line in said)


def test_a_fault_in_a_hook_neither_reaches_the_program_nor_repeats_its_call():
    code = """from _kiln_hook.entries import Tool
from _kiln_hook.patching import wrap
class Framework:
    @staticmethod
    def divide(by):
        print("called")
        return 6 // by
for hook in lambda call: call["absent"], lambda call: call().absent, lambda call: call():
    for by in 2, 0:
        own = type("Own", (Framework,), {})
        wrap(Tool("triton"), own, "divide", "by")(hook)
        try:
            print(own().divide(by))
        except ZeroDivisionError as error:
            print("raised", error.__context__)
"""
    assert kiln_run(python(code))[0] == "called\n3\ncalled\nraised None\n" * 3


def test_tools_chooses_what_is_put_into_the_program():
    show = ["sh", "-c", 'echo "$LD_PRELOAD $PYTHONPATH"']
    for flags, expected in [
        ([], (True, True)),
        (["--tools", "triton"], (False, True)),
        (["--tools", "nvrtc,nvjitlink"], (True, False)),
        (["--verify"], (True, True)),
    ]:
        printed = cli("run", *flags, "--", *show, env=GUEST_ENV).stdout
        assert ("drop_in" in printed, "/hook" in printed) == expected
    said = cli("run", "--tools", "trition", "--", "true", status=2, env=GUEST_ENV).stderr
    assert "trition" in said and "triton" in said


def test_a_faulty_declaration_is_named_and_the_program_still_runs():
    shutil.copytree(BUILD / "lib/kiln", "prefix/lib/kiln")
    write("prefix/lib/kiln/hook/_kiln_hook/tools/new/tool.toml", 'label = "New"\n')
    kiln = write("prefix/bin/kiln", (BUILD / "bin/kiln").read_bytes()).absolute()
    kiln.chmod(0o755)
    result = run(kiln, "run", "--require-hit", "--", "echo", "ran", status=1)
    assert result.stdout == "ran\n" and "new/tool.toml: it needs a label" in result.stderr
