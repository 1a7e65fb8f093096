"""Triton's kernels and its autotuner's timings."""

from _kiln_hook.entries import Tool

tool = Tool("triton")

PATCHES = {
    "triton.runtime.cache": "build_hash.serve_triton_key",
    "triton.compiler.compiler": "kernels.patch_compiler",
    "triton.compiler.code_generator": "kernels.patch_front_end",
    "triton": "pipeline.remember",
    "triton.runtime.autotuner": "timings.patch_autotuner",
    "torch._dynamo.trace_rules": "switches.hide_from_dynamo",
}
EXPLAIN_PATCHES = {"triton.runtime.errors": "refusals.patch_errors"}
