"""Writes small Triton programs, each in two versions that differ by one edit.

In the templates, $n is a number that the edit changes, $either is one of a pair of values, and
$builder is this release's name for a builtin's hidden parameter.
"""

import json
import os
import random
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from harness import run, write


@dataclass(frozen=True)
class Way:
    """One way in which something reaches a compiled kernel or a C module."""

    # What is added to the kernel's value.
    term: str = "0"
    before: str = ""
    # A module of its own, which the program imports as `$module`.
    module: str = ""
    statement: str = "pass"
    # The value of the kernel's constant parameter, C.
    constant: str = "0"
    either: tuple = ("", "")
    files: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    in_oldest: bool = True
    served: bool = True


IMPORTS = "import dataclasses, enum, os, pathlib, triton, triton.language as tl\n"
LOADING_HELPER = "@triton.jit\ndef f(p):\n    return tl.load(p + 1)\n"
CONSTANT = "N = tl.constexpr($n)"
CLASS = "class Config:\n    N = tl.constexpr($n)"
BUILTIN = "@tl.core.builtin\ndef mine($builder=None):\n    return tl.constexpr($n)"
ASSEMBLY = """@tl.core.extern
def nudge(x, $builder=None):
    return tl.inline_asm_elementwise(
        "add.s32 $$0, $$1, $n;", "=r,r", [x], tl.int32, True, 1, $builder=$builder)"""
EXTERN = """@tl.core.extern
def linked(x, $builder=None):
    symbols = {(tl.int32,): ("linked", tl.int32)}
    return tl.core.extern_elementwise("", "", [x], symbols, True, $builder=$builder)
"""
LIBRARY = "define i32 @linked(i32 %x) {\n  %y = mul i32 %x, $n\n  ret i32 %y\n}\n"
OVERRIDE = """module { tt.func public @kernel(%p: !tt.ptr<i32>) {
  %n = arith.constant $n : i32
  tt.store %p, %n : !tt.ptr<i32>
  tt.return
} }"""
AGGREGATE = """@(getattr(triton, "aggregate", None) or tl.core._aggregate)
class Pair:
    value: tl.tensor
    @triton.constexpr_function
    def __init__(self, value):
        self.value = value
    @triton.jit
    def scaled(self):
        return self.value * $n"""
REPLACED_STAGE = """backend = triton.backends.backends["nvidia"].compiler
def make_ptx(*arguments, original=backend.make_ptx):
    return original(*arguments).replace("424242", str($module.NUMBER))
is_static = isinstance(vars(backend)["make_ptx"], staticmethod)
backend.make_ptx = staticmethod(make_ptx) if is_static else make_ptx"""
REPLACED_BACKEND = """def make_backend(target, original=triton.compiler.compiler.make_backend):
    backend = original(target)
    ptx = backend.make_ptx
    backend.make_ptx = lambda *given: ptx(*given).replace("424242", str($module.NUMBER))
    return backend
triton.compiler.compiler.make_backend = make_backend"""
STAGE_HOOK = """def hook(backend=None, stages=None, *rest):
    if stages is None:
        return "", ""
    ptx = stages["ptx"]
    stages["ptx"] = lambda *given: ptx(*given).replace("424242", str($module.NUMBER))
triton.knobs.runtime.add_stages_inspection_hook = hook"""
FUSIBLE = "(x.to(tl.float32) * 1.5 + 0.3).to(tl.int32)"


def constexpr_function(body, **more):
    before = f"@triton.constexpr_function\ndef setting():\n    {body}"
    return Way("setting()", before, in_oldest=False, **more)


def option(name, *either, **more):
    return Way(before=f"options[{name!r}] = $either", either=either, **more)


KERNEL_WAYS = {
    "literal": Way("$n"),
    "global": Way("N", CONSTANT),
    "closure": Way(
        "inner()",
        "def outer(M):\n    @triton.jit\n    def inner():\n        return M\n    return inner\n"
        "inner = outer(tl.constexpr($n))",
        in_oldest=False,
    ),
    "module attribute": Way("$module.N", module=CONSTANT),
    "imported name": Way("IMPORTED", "from $module import N as IMPORTED", CONSTANT),
    "class attribute": Way("$module.Config.N", module=CLASS),
    "class as argument": Way("C.N", module=CLASS, constant="$module.Config", in_oldest=False),
    "inherited attribute": Way(
        "C.N", "class Child($module.Config): pass", CLASS, constant="Child", in_oldest=False
    ),
    "property": Way(
        "C.tile",
        "@dataclasses.dataclass(frozen=True)\nclass Shape:\n    @property\n"
        "    def tile(self): return $module.NUMBER",
        "NUMBER = $n",
        constant="Shape()",
        in_oldest=False,
    ),
    "enum": Way(
        "$module.Size.BIG.value",
        module="class Size(enum.Enum):\n    BIG = $n",
        in_oldest=False,
    ),
    "alias": Way(
        "alias.N", module=CLASS, statement="alias: tl.constexpr = $module.Config", in_oldest=False
    ),
    "getattr": Way('getattr($module, "N")', module=CONSTANT),
    "module __getattr__": Way(
        "$module.LAZY",
        module="def __getattr__(name):\n    if name != 'LAZY': raise AttributeError(name)\n"
        "    return tl.constexpr($n)",
    ),
    "default": Way(
        "$module.defaulted()",
        module=f"{CONSTANT}\n@triton.jit\ndef defaulted(V: tl.constexpr = N):\n    return V",
    ),
    "constant argument": Way("C", constant="$n"),
    "tuple": Way("$module.T[1]", module="T = tl.constexpr((1, $n))", in_oldest=False),
    "aggregate": Way("$module.Pair(x).scaled()", module=AGGREGATE, in_oldest=False),
    "dict": constexpr_function("return $module.TABLE['n']", module="TABLE = {'n': $n}"),
    "late import": constexpr_function("import $module as m; return m.N", module="N = $n"),
    "variable read": constexpr_function(
        "return int(os.environ['SETTING'])", variables={"SETTING": "$n"}
    ),
    "file read": constexpr_function(
        "return int(pathlib.Path('setting').read_text())", files={"setting": "$n"}
    ),
    "builtin": Way("$module.mine()", module=BUILTIN),
    "extern helper": Way("$module.nudge(x)", module=ASSEMBLY),
    "jit helper": Way("$module.f(x)", module="@triton.jit\ndef f(x):\n    return x * $n"),
    "helper as argument": Way(
        "C(x)",
        module=f"{CONSTANT}\n@triton.jit\ndef f(x):\n    return x * N",
        constant="$module.f",
        in_oldest=False,
    ),
    "static_print": Way("$module.N", module=CONSTANT, statement="tl.static_print($module.N)"),
    "extern library": Way(
        "$module.linked(x)",
        "options['extern_libs'] = {'mine': 'mine.ll'}",
        EXTERN,
        files={"mine.ll": LIBRARY},
    ),
    "libdevice": Way(
        "$module.linked(x)",
        module=EXTERN,
        files={"device.ll": LIBRARY},
        variables={"TRITON_LIBDEVICE_PATH": "device.ll"},
    ),
    "ir_override": Way(
        before="options['ir_override'] = 'mine.ttir'",
        files={"mine.ttir": OVERRIDE},
        in_oldest=False,
    ),
    "num_warps": option("num_warps", 2, 8),
    "maxnreg": option("maxnreg", 40, 64),
    "fusion": option("enable_fp_fusion", True, False, term=FUSIBLE),
    "debug": option("debug", True, False, statement="tl.device_assert(x > 0, 'positive')"),
    "ptxas option": option("ptx_options", "'-O0'", "'-O3'", in_oldest=False),
    "target": Way(before="arch = $either", either=(80, 86)),
    "line info": Way(variables={"TRITON_DISABLE_LINE_INFO": "$either"}, either=(0, 1)),
    # With line information this asks for a debug build, whose cubin names a temporary file.
    "ptxas off": Way(
        variables={"DISABLE_PTXAS_OPT": "$either", "TRITON_DISABLE_LINE_INFO": "1"}, either=(0, 1)
    ),
    "default fusion": Way(
        FUSIBLE, variables={"TRITON_DEFAULT_FP_FUSION": "$either"}, either=(0, 1)
    ),
    "knob": Way(
        before="triton.knobs.propagate_env = False\n"
        "triton.knobs.compilation.disable_line_info = $either",
        either=(True, False),
        in_oldest=False,
    ),
    "another ptxas": Way(
        before="arch = 80\noptions['ptx_version'] = 83\n"
        "triton.knobs.nvidia.ptxas = triton.knobs.nvidia.$either.path",
        either=("ptxas", "ptxas_blackwell"),
        in_oldest=False,
    ),
    "moved lines": Way(before="$either", either=("", "\n\n")),
    "moved helper": Way("$module.f(p)", module="$either" + LOADING_HELPER, either=("", "\n")),
    "moved file": Way(
        "moved(p)",
        "from $either import f as moved",
        either=("here", "there"),
        files={"$either.py": IMPORTS + LOADING_HELPER},
    ),
    "replaced stage": Way("(x ^ 424242)", REPLACED_STAGE, "NUMBER = $n", served=False),
    "replaced backend": Way("(x ^ 424242)", REPLACED_BACKEND, "NUMBER = $n", served=False),
    "stage hook": Way("(x ^ 424242)", STAGE_HOOK, "NUMBER = $n", served=False, in_oldest=False),
}
# A program has up to two of these beside the way that is edited.
BYSTANDERS = ["global", "class attribute", "getattr", "builtin", "extern helper", "jit helper"]

DEFINITION = "#define VALUE $n\n"
MODULE_WAYS = {
    "header": Way(files={"first/value.h": DEFINITION}),
    "nested header": Way(files={"first/value.h": '#include "n.h"\n', "second/n.h": DEFINITION}),
    "shadowed header": Way(
        files={"second/value.h": "#define VALUE 1\n", "first/$either.h": DEFINITION},
        either=("unused", "value"),
    ),
    "CPATH": Way(
        files={"a/value.h": "#define VALUE 1\n", "b/value.h": "#define VALUE 2\n"},
        variables={"CPATH": "$either"},
        either=("a", "b"),
    ),
    "C flag": Way(before="flags = ['-DVALUE=$n']", files={"first/value.h": ""}, in_oldest=False),
    "static library": Way(
        before="libraries = ['mine']",
        files={
            "first/value.h": "int mine(void);\n#define VALUE mine()\n",
            "mine.c": "int mine(void) { return $n; }\n",
        },
    ),
}

KERNEL = """from triton.backends.compiler import GPUTarget
arch, options = {arch}, {{}}
{before}
@triton.jit
def kernel(p, C: tl.constexpr):
    x = tl.load(p)
    {statement}
    tl.store(p, x + {terms})
signature = {{"p": "*i32"}} if {is_oldest} else {{"p": "*i32", "C": "constexpr"}}
source = triton.compiler.ASTSource(kernel, signature, {{"C": {constant}}})
print(triton.compile(source, target=GPUTarget("cuda", arch, 32), options=options).metadata)
"""
# Python.h would take most of the time, so the module declares the little that it needs.
C_MODULE = """flags, libraries, folders = [], [], ["first", "second"]
{before}
source = '''#include "value.h"
void *PyModule_New(const char *), *PyModule_Create2(void *, int);
int PyModule_AddIntConstant(void *, const char *, long);
static struct {{ long base[5]; const char *name, *doc; long size, rest[5]; }} definition =
    {{{{1}}, "built", "{seed}", -1}};
void *PyInit_built(void) {{
  void *module = PyModule_Create2(&definition, 1013);
  PyModule_AddIntConstant(module, "value", VALUE);
  return module;
}}'''
if {is_oldest}:
    from triton.backends.nvidia import driver
    driver.library_dirs, driver.include_dir, driver.libraries = lambda: ["."], folders, libraries
    print(driver.compile_module_from_src(source, "built").value)
else:
    from triton.runtime.build import compile_module_from_src
    print(compile_module_from_src(source, "built", ["."], folders, libraries, flags).value)
"""


def ways_in(release):
    ways = {**KERNEL_WAYS, **MODULE_WAYS}
    return {name: way for name, way in ways.items() if way.in_oldest or release != "3.2"}


class Program:
    def __init__(self, seed, name, release):
        chance = random.Random(seed)
        self.seed, self.name, self.way = seed, name, ways_in(release)[name]
        self.folder = Path(f"program-{seed}").absolute()
        self._is_oldest = release == "3.2"
        self._numbers = chance.sample(range(1000, 10000), 2)
        self._either = self.way.either if name in MODULE_WAYS else chance.sample(self.way.either, 2)
        self._arch = chance.choice([80, 90])
        others = chance.sample(
            [other for other in BYSTANDERS if other != name], chance.randrange(3)
        )
        self._others = [(KERNEL_WAYS[other], chance.randrange(2, 1000)) for other in others]

    def write(self, version):
        """Writes version 0 or 1. Each has the same file times, as in a reproducible image."""
        parts = [(self.way, self._numbers[version])]
        parts += self._others if self.name in KERNEL_WAYS else []
        builder = "_builder" if self._is_oldest else "_semantic"
        files, before, terms = {}, [], []

        def filled(text, index=0):
            values = {"n": parts[index][1], "either": self._either[version], "builder": builder}
            return Template(text).substitute(values, module=f"part{index}")

        for index, (way, _) in enumerate(parts):
            files[f"part{index}.py"] = IMPORTS + filled(way.module, index) + "\n"
            before += [f"import part{index}", filled(way.before, index)]
            terms.append(filled(way.term, index))
        files.update({filled(name): filled(text) for name, text in self.way.files.items()})
        files["variables.json"] = filled(json.dumps(self.way.variables))
        files["main.py"] = IMPORTS + (KERNEL if self.name in KERNEL_WAYS else C_MODULE).format(
            seed=self.seed,
            arch=self._arch,
            is_oldest=self._is_oldest,
            before="\n".join(before),
            terms=" + ".join(terms),
            statement=filled(self.way.statement),
            constant=filled(self.way.constant),
        )
        for name, text in files.items():
            os.utime(write(self.folder / name, text), (0, 0))
        if "mine.c" in files:
            run("cc", "-fPIC", "-c", self.folder / "mine.c", "-o", self.folder / "mine.o")
            run("ar", "rcs", self.folder / "libmine.a", self.folder / "mine.o")
