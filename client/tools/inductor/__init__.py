"""Serves torch.compile, at the highest level whose whole input can be keyed.

"Foreign" code is any code that is not PyTorch's own, such as the program's.

- An autograd graph is served if no foreign code can take part in its compile.
- Otherwise AOTAutograd and the graph's passes run, and the graph that they produce is served.
- If foreign code could take part in lowering that graph, only Triton's kernels are served.

Inductor's own cache folder is searched first. After a hit, that folder holds what a real compile
would have left in it.
"""

from _kiln_hook.entries import Tool

tool = Tool("inductor")

# The packages and modules that take part in torch.compile. Kiln watches them for changes that the
# program makes.
_COMPILER_PACKAGES = (
    *("torch._inductor", "torch._functorch", "torch._decomp", "torch._refs", "torch._prims"),
    *("torch._meta_registrations", "torch._subclasses", "torch._higher_order_ops", "torch.fx"),
    *("torch._library", "torch._ops", "torch._tensor", "torch.autograd", "torch.functional"),
    *("torch.nn.functional", "torch.utils._sympy", "torch.utils.checkpoint"),
    *("torch.nn.attention", "torch.linalg", "torch.special", "torch.fft", "torch._dispatch"),
    *("triton.language", "triton.compiler", "triton.backends.nvidia.compiler"),
)

PATCHES = {
    "torch._dynamo.funcname_cache": "function_names.patch",
    "torch.library": "patches.patch_library",
    "torch._inductor.pattern_matcher": "patches.patch_patterns",
    "torch._inductor.graph": "patches.patch_implicit_fallbacks",
    "torch._inductor.compile_fx": "patches.patch_compiler",
    "torch._inductor.async_compile": "patches.patch_choice_of_ptxas",
    "torch._inductor.runtime.triton_heuristics": "tunings.patch",
    "torch._functorch._aot_autograd.autograd_cache": "autograd.patch_cache",
    "torch": "compiler_changes.watch",
    **{f"{package}*": "compiler_changes.watch" for package in _COMPILER_PACKAGES},
}
EXPLAIN_PATCHES = {
    f"torch._inductor.runtime.static_{name}_launcher": "refusals.patch_static_launcher"
    for name in ("cuda", "triton")
}
EMULATION_PATCHES = {"torch._inductor.codecache": "emulation.keep_keys_apart"}
COMPILER = ("torch._inductor.compile_fx", "fx_codegen_and_compile")


def is_part_of_compiler(name: str) -> bool:
    return name == "torch" or name.startswith(_COMPILER_PACKAGES)
