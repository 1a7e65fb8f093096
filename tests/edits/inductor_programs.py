"""Programs for torch.compile whose result depends on one number, and the edit of that number.

A way says which part of a compile the number acts in, and a reach says how that part gets at it.
Most graphs have only calls of ready-made kernels, so that no C++ has to be built.
"""

import random
from typing import NamedTuple

# The levels at which an unedited rerun must hit.
AUTOGRAD, GRAPH, NOTHING = "autograd", "graph", "nothing"

# For each reach: the expression, the text of helper.py, and lines at the top of the program.
REACHES = {
    "literal": ("@", "", ""),
    "global": ("NUMBER", "", "NUMBER = @"),
    "closure": ("number()", "", "number = (lambda k: lambda: k)(@)"),
    "default": ("number()", "", "def number(k=@): return k"),
    "helper": ("helper.number()", "def number(): return @", ""),
    "helper's helper": ("helper.number()", "def inner(): return @\nnumber = lambda: inner()", ""),
    "module attribute": ("helper.NUMBER", "NUMBER = @", ""),
    "alias": ("ALIAS", "NUMBER = @", "from helper import NUMBER as ALIAS"),
    "late import": (
        "number()",
        "NUMBER = @",
        "def number():\n import helper as h\n return h.NUMBER",
    ),
    "getattr": ("getattr(helper, 'NUM' + 'BER')", "NUMBER = @", ""),
    "base class": ("helper.B.k", "class A: k = @\nclass B(A): pass", ""),
    "property": ("helper.a.k", "class A:\n k = property(lambda self: @)\na = A()", ""),
    "__getattr__": ("helper.a.k", "class A:\n def __getattr__(self, _): return @\na = A()", ""),
    "aggregate": ("helper.TABLE['a'][1]", "TABLE = {'a': [0, @]}", ""),
    "enum": ("helper.E.K.value", "import enum\nclass E(enum.Enum): K = @", ""),
    "partial": ("number()", "", "number = functools.partial(max, 0, @)"),
    "builtins": ("NUMBER", "import builtins\nbuiltins.NUMBER = @", ""),
    "attribute of torch": ("torch.number", "", "torch.number = @"),
    "variable": ("int(os.environ['NUMBER'])", "import os\nos.environ['NUMBER'] = '@'", ""),
    "file": ("NUMBER", "# @", "NUMBER = int(open('helper.py').read()[2:])"),
}

PRELUDE = """
import functools, glob, os, torch, helper
from torch._inductor import config, lowering, metrics, pattern_matcher
from torch._inductor.custom_graph_pass import CustomGraphPass
aten = torch.ops.aten
ops = torch.ops.edits
library = torch.library.Library("edits", "DEF")

def define(schema, body, fake=lambda x, *_: torch.empty_like(x), **keywords):
    library.define(schema, **keywords)
    library.impl(schema.partition("(")[0], body, "CPU")
    library._register_fake(schema.partition("(")[0], fake)

define("times(Tensor x, int k) -> Tensor", lambda x, k: x * k)
define("copy(Tensor x) -> Tensor", lambda x: x.clone())

def scaled(x, k):
    return torch.addmm(x, x, x, beta=k)

def matrix(size=4, **keywords):
    return (torch.arange(size * size * 1.0).reshape(size, size) / 7).requires_grad_(**keywords)

def value(function, *more, size=4, **options):
    return torch.compile(function, **options)(matrix(size, requires_grad=False), *more).tolist()

def gradient(function):
    x = matrix()
    torch.compile(function)(x).backward(torch.ones(4, 4))
    return x.grad.tolist()

def set_beta(graph, k):
    for node in graph.nodes:
        if "beta" in node.kwargs:
            node.update_kwarg("beta", k)
"""

PASS = """
class Pass(CustomGraphPass):
    def __call__(self, graph): set_beta(graph, $)
    def uuid(self): return UUID
config.OPTION = Pass()
def work(): return RUN(lambda x: scaled(x, 9))
"""

STANDALONE = """
def standalone(function):
    def backend(graph, inputs):
        with torch._functorch.config.patch(bundled_autograd_cache=True):
            compiled = torch._inductor.standalone_compile(graph, inputs, aot=True)
            # vLLM saves the artifact, and loads it at its next start.
            return type(compiled).deserialize(compiled.serialize())
    return value(function, backend=backend)
"""


def _pass(option, uuid="'1'", run="value"):
    return PASS.replace("OPTION", option).replace("UUID", uuid).replace("RUN", run)


class Way(NamedTuple):
    level: str
    # "$" stands for the number. An edit changes whether it is odd.
    text: str
    builds_cpp: bool = False


WAYS = {
    "constant": Way(AUTOGRAD, "def work(): return value(lambda x: scaled(x, $))"),
    "backward": Way(GRAPH, """
torch.library.register_autograd("edits::copy", lambda _, grad: ops.times(grad, $))
def work(): return gradient(lambda x: ops.copy(x))
"""),
    "mutates_args": Way(GRAPH, """
mark = "(a!)" if $ % 2 else ""
define(f"fill(Tensor{mark} x) -> ()", lambda x: [x.fill_(5), None][1], lambda x: None)
def work():
    x = matrix(requires_grad=False)
    torch.compile(lambda x: [ops.fill(x), x @ x][1])(x)
    return x.tolist()
"""),
    "fake": Way(GRAPH, """
define("ones(Tensor x) -> Tensor", lambda x: x.new_ones($), lambda x: x.new_empty($))
def work(): return value(lambda x: ops.ones(x))
"""),
    "composite": Way(GRAPH, """
library.define("composite(Tensor x) -> Tensor")
library.impl("composite", lambda x: scaled(x, $), "CompositeImplicitAutograd")
def work(): return value(lambda x: ops.composite(x))
"""),
    "bundled composite": Way(GRAPH, STANDALONE + """
library.define("composite(Tensor x) -> Tensor")
library.impl("composite", lambda x: scaled(x, $), "CompositeImplicitAutograd")
def work(): return standalone(lambda x: ops.composite(x))
"""),
    "decomposition": Way(GRAPH, """
torch._inductor.decomposition.register_decomposition(aten.cummax.default)(
    lambda x, dim: (scaled(x, $), x.new_empty(4, 4, dtype=torch.int64)))
getattr(torch._inductor.decomposition.fast_random_decomps, "cache_clear")()
def work(): return value(lambda x: x.cummax(0)[0])
"""),
    "lowering": Way(NOTHING, """
lowering.register_lowering(ops.copy)(lambda x: lowering.lowerings[aten.addmm](x, x, x, beta=$))
def work(): return value(lambda x: ops.copy(x))
"""),
    "post-grad pass": Way(GRAPH, _pass("post_grad_custom_post_pass")),
    "patched function": Way(NOTHING, """
from torch._inductor.ir import ExternKernel
original = ExternKernel.codegen_kwargs
ExternKernel.codegen_kwargs = lambda *a, **k: [
    each.replace("beta=9", "beta=%d" % $) for each in original(*a, **k)]
def work(): return value(lambda x: scaled(x, 9))
"""),
    "aten kernel": Way(GRAPH, """
override = torch.library.Library("aten", "IMPL")
override.impl("sin", lambda x: scaled(x, $), "AutogradCPU")
def work(): return value(lambda x: x.sin())
"""),
    "pattern": Way(GRAPH, """
from torch._inductor.fx_passes.post_grad import pass_patterns
pattern = pattern_matcher.CallFunctionVarArgs(aten.addmm.default)
@pattern_matcher.register_graph_pattern(pattern, pass_dict=pass_patterns[1])
def _(match, *arguments, **keywords): set_beta(match.graph, $)
def work(): return value(lambda x: scaled(x, 9))
"""),
    "dynamic constant": Way(AUTOGRAD, """
def work(): return value(lambda x: scaled(x, $), dynamic=True, size=5)
"""),
    "unused operator's lowering": Way(AUTOGRAD, """
lowering.register_lowering(ops.copy)(lambda x: x)
def work(): return value(lambda x: scaled(x, $))
"""),
    "autograd.Function": Way(GRAPH, """
class Function(torch.autograd.Function):
    forward = staticmethod(lambda _, x: ops.copy(x))
    backward = staticmethod(lambda _, grad: ops.times(grad, $))
torch.compiler.allow_in_graph(Function)
def work(): return gradient(lambda x: Function.apply(x))
"""),
    "allow_in_graph": Way(GRAPH, """
@torch.compiler.allow_in_graph
def opaque(x): return scaled(x, $)
config.unsafe_marked_cacheable_functions = {f"{__name__}.opaque": "1"}
def work(): return value(lambda x: opaque(x))
"""),
    "nonstrict_trace": Way(GRAPH, """
@torch._dynamo.nonstrict_trace
def opaque(x): return scaled(x, $)
def work(): return value(lambda x: opaque(x))
"""),
    "subclass": Way(GRAPH, """
import sys
class Boxed(torch.Tensor):
    def __new__(cls, inner):
        self = torch.Tensor._make_wrapper_subclass(cls, inner.shape, device=inner.device)
        self.inner = inner
        return self
    def __repr__(self): return "Boxed"
    def __tensor_flatten__(self): return ["inner"], None
    @staticmethod
    def __tensor_unflatten__(parts, *_): return Boxed(parts["inner"])
    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        inner = args[0].inner
        return scaled(inner, $) if op is aten.sin.default else Boxed(op(inner, *args[1:]))
# PyTorch pickles the class by its name.
helper.Boxed, Boxed.__module__ = Boxed, "helper"
def work(): return torch.compile(lambda x: x.sin())(Boxed(matrix(requires_grad=False))).tolist()
"""),
    "Python dispatcher's kernel": Way(GRAPH, """
aten.sin.default.py_impl(torch._C.DispatchKey.AutogradCPU)(lambda x: scaled(x, $))
def work(): return value(lambda x: x.sin())
"""),
    "patched functional": Way(GRAPH, """
torch.nn.functional._get_softmax_dim = lambda *_: $ % 2
def work(): return value(lambda x: torch.nn.functional.softmax(x))
""", builds_cpp=True),
    "operator's decomposition": Way(GRAPH, """
torch._inductor.decomposition.select_decomp_table()[ops.copy.default] = lambda x: scaled(x, $)
def work(): return value(lambda x: ops.copy(x))
"""),
    "compile_fx's decompositions": Way(NOTHING, """
from torch._inductor.compile_fx import compile_fx
table = {aten.sin.default: lambda x: scaled(x, $)}
backend = lambda graph, inputs: compile_fx(graph, inputs, decompositions=table)
def work(): return value(lambda x: x.sin(), backend=backend)
"""),
    "inner_compile": Way(GRAPH, """
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
def inner(graph, *arguments, **keywords):
    set_beta(graph.graph, $)
    graph.recompile()
    return compile_fx_inner(graph, *arguments, **keywords)
backend = lambda graph, inputs: compile_fx(graph, inputs, inner_compile=inner)
def work(): return value(lambda x: scaled(x, 9), backend=backend)
"""),
    "aten lowering": Way(NOTHING, """
lowering.register_lowering(aten.sin.default)(
    lambda x: lowering.lowerings[aten.addmm](x, x, x, beta=$))
def work(): return value(lambda x: x.sin())
"""),
    "lowering pattern": Way(NOTHING, """
from torch._inductor.fx_passes.post_grad import register_lowering_pattern
@register_lowering_pattern(pattern_matcher.CallFunction(aten.sin.default, pattern_matcher.Arg()))
def _(match, x): return lowering.lowerings[aten.addmm](x, x, x, beta=$)
def work(): return value(lambda x: x.sin())
"""),
    "pre-grad pass": Way(GRAPH, _pass("pre_grad_custom_pass")),
    "joint pass": Way(GRAPH, _pass("joint_custom_post_pass")),
    "pass with no uuid": Way(NOTHING, _pass("post_grad_custom_pre_pass", uuid="None")),
    "bundled pass": Way(GRAPH, STANDALONE + _pass("post_grad_custom_post_pass", run="standalone")),
    "backend's codegen": Way(NOTHING, """
from torch._inductor.codegen import common, cpp, wrapper
class Wrapper(wrapper.PythonWrapperCodegen):
    create = staticmethod(lambda *_: Wrapper())
    def generate_return(self, outputs):
        super().generate_return([f"{each} * %d" % $ for each in outputs])
common.register_backend_for_device("cpu", cpp.CppScheduling, Wrapper)
def work(): return value(lambda x: scaled(x, 9))
"""),
    "fallback": Way(GRAPH, """
override = torch.library.Library("aten", "IMPL")
override.impl("sin", lambda x: x + 1, "CPU")
if $ % 2: lowering.make_fallback(aten.sin, warn=False)
def work(): return value(lambda x: x.sin())
""", builds_cpp=True),
    "swapped lowering": Way(AUTOGRAD, """
if $ % 2: lowering.lowerings[aten.sin.default] = lowering.lowerings[aten.cos.default]
def work(): return value(lambda x: x.sin())
""", builds_cpp=True),
    "swapped method": Way(AUTOGRAD, """
from torch._inductor.codegen.cpp import CppVecOverrides
if $ % 2: CppVecOverrides.sin = staticmethod(CppVecOverrides.cos)
def work(): return value(lambda x: x.sin())
""", builds_cpp=True),
    "choices": Way(NOTHING, """
class Choices(torch._inductor.choices.InductorChoices):
    can_fuse = staticmethod(lambda *_, **__: $ % 2 == 1)
def work():
    with torch._inductor.virtualized.V.set_choices_handler(Choices()):
        torch.compile(lambda x: (x.sin(), x.cos()))(torch.ones(4, 4))
    sources = glob.glob(os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/??/*.py")
    return sum(open(each).read().count("for(") for each in sources)
""", builds_cpp=True),
    "config flag": Way(AUTOGRAD, """
config.emulate_precision_casts = $ % 2 == 1
def work(): return value(lambda x: (x.bfloat16().sin() * 3).float())
""", builds_cpp=True),
    "attention backend": Way(AUTOGRAD, """
torch.backends.cuda.enable_flash_sdp($ % 2 == 1)
attend = lambda x: torch.nn.functional.scaled_dot_product_attention(x, x, x)
def work(): return value(lambda x: attend(x[None, None])), metrics.generated_kernel_count
""", builds_cpp=True),
}  # fmt: skip

ENDINGS = (
    "main = work\n",
    "def main():\n    with torch._inductor.utils.fresh_cache(): return work()\n",
)


class Program:
    def __init__(self, seed):
        chance = random.Random(seed)
        self.name, self.way = list(WAYS.items())[seed % len(WAYS)]
        self.reach = chance.choice(list(REACHES))
        # A fresh cache would build the C++ again.
        self.ending = ENDINGS[0] if self.way.builds_cpp else chance.choice(ENDINGS)
        self.before = chance.randrange(2, 6)
        self.after = self.before ^ 1

    def files(self, number):
        expression, helper, top = REACHES[self.reach]
        way = self.way.text.replace("$", f"({expression})")
        # Any other "@" in a way is Python's own.
        way = way.replace("(@)", str(number))
        program = "\n".join([PRELUDE, top.replace("@", str(number)), way, self.ending])
        return {"program.py": program, "helper.py": helper.replace("@", str(number))}
