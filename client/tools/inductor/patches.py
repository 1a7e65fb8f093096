"""The patches that must be in place as soon as `import torch` has ended."""

from __future__ import annotations

from typing import Any

from _kiln_hook.patching import Call, wrap

from . import compiler_changes, registrations, tool
from .foreign_code import OWN_NAMESPACES, loaded


def patch_library(module: Any) -> None:
    def register(call: Call) -> Any:
        # A library for the namespace "_" has fallbacks for every operator.
        if call["self"].ns in OWN_NAMESPACES or call["self"].ns == "_":
            what = "a kernel of one of PyTorch's operators"
            registrations.note(what, "torch.library", "torch._library")
        return call()

    for name in ("impl", "fallback"):
        wrap(tool, module.Library, name, any_arguments=True)(register)


def patch_patterns(module: Any) -> None:
    @wrap(tool, module.PatternEntry, "register", any_arguments=True)
    def _(call: Call) -> Any:
        registrations.note("a pattern", module.__name__)
        return call()


def patch_implicit_fallbacks(module: Any) -> None:
    @wrap(tool, module, "make_fallback", "op", any_arguments=True)
    def _(call: Call) -> Any:
        with compiler_changes.made_by_pytorch(call["op"]):
            return call()


def patch_choice_of_ptxas(module: Any) -> None:
    """Makes Inductor choose its ptxas for every kernel, whether or not this process compiles it.

    Where PyTorch ships a ptxas, Inductor gives that ptxas to Triton when it first compiles a
    kernel. It does not do so for a cached kernel, nor if its workers happen to be ready. Without
    this patch, later kernels, such as a tuner's choice, would be built by one ptxas in a cold run
    and by another after a hit.
    """
    choose = getattr(
        loaded("torch._inductor.runtime.compile_tasks"), "_set_triton_ptxas_path", None
    )
    if choose is not None:

        @wrap(tool, module.AsyncCompile, "triton", any_arguments=True)
        def _(call: Call) -> Any:
            choose()
            return call()


def patch_compiler(module: Any) -> None:
    from . import autograd, graphs

    graphs.patch(module)
    autograd.patch_compiler(module)
