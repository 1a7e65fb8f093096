"""xla_tuning_job.py SETTINGS: JAX's call of XLA, with a stand-in for a GPU's compiler.

The stand-in uses its folder of tunings as XLA does. SETTINGS is a JSON object with the arguments of
`compile_fusions`. Prints the fusions that it had to tune.
"""

import json
import os
import sys
import types
from pathlib import Path

import jax
from jax._src import compiler


def compile_fusions(fusions, gpu="H100", fails=False, own_folder=None, suffix=".pb"):
    tuned = []

    def compile_and_load(*arguments, compile_options, **keywords):
        debug_options = compile_options.executable_build_options.debug_options
        for fusion in fusions:
            folder = debug_options.xla_gpu_per_fusion_autotune_cache_dir
            file = Path(folder, "device", fusion + suffix)
            if not os.access(file, os.F_OK):
                tuned.append(fusion)
                if not folder:
                    continue
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(f"{fusion} {{ {gpu} }}")
            assert file.read_text() == f"{fusion} {{ {gpu} }}"
        if fails:
            raise MemoryError

    devices = [types.SimpleNamespace(device_kind=gpu, core_count=132, process_index=0)]
    backend = types.SimpleNamespace(platform="gpu", platform_version="cuda 13000")
    backend.devices = backend.local_devices = lambda: devices
    backend.compile_and_load = compile_and_load
    if own_folder:
        jax.config.update("jax_compilation_cache_dir", own_folder)
    module = jax.jit(abs).lower(1).compiler_ir()
    try:
        compiler.backend_compile_and_load(
            backend, module, devices, compiler.get_compile_options(1, 1), []
        )
    except MemoryError:
        tuned.append("failed")
    return tuned


if __name__ == "__main__":
    print(json.dumps([compile_fusions(**json.loads(step)) for step in sys.argv[1:]]))
