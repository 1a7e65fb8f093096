"""Serves torch.compile, at the highest level whose whole input can be keyed.

- An autograd graph is served if no code but PyTorch's can take part in its compile.
- Otherwise AOTAutograd and the graph's passes run, and the graph that they produce is served.
- If foreign code could take part in lowering that graph, only Triton's kernels are served.

Inductor's own cache folder is asked first, and ends up as a compile would have left it.
This module is loaded with `import torch`, so it holds only what must be in place by then.
"""

from __future__ import annotations

from typing import Any

from . import inductor_changes, inductor_registrations
from .entries import Tool
from .inductor_code import OWN_NAMESPACES
from .patching import Call, wrap

tool = Tool("inductor")


def patch_library(module: Any) -> None:
    def register(call: Call) -> Any:
        # A library for the namespace "_" has fallbacks for every operator.
        if call["self"].ns in OWN_NAMESPACES or call["self"].ns == "_":
            what = "a kernel of one of PyTorch's operators"
            inductor_registrations.note(what, "torch.library", "torch._library")
        return call()

    for name in ("impl", "fallback"):
        wrap(tool, module.Library, name, any_arguments=True)(register)


def patch_patterns(module: Any) -> None:
    @wrap(tool, module.PatternEntry, "register", any_arguments=True)
    def _(call: Call) -> Any:
        inductor_registrations.note("a pattern", module.__name__)
        return call()


def patch_implicit_fallbacks(module: Any) -> None:
    @wrap(tool, module, "make_fallback", "op", any_arguments=True)
    def _(call: Call) -> Any:
        with inductor_changes.made_by_pytorch(call["op"]):
            return call()


def patch_compiler(module: Any) -> None:
    from . import inductor_autograd, inductor_graphs

    inductor_graphs.patch(module)
    inductor_autograd.patch_compiler(module)
