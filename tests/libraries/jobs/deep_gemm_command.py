"""A command of nvcc's in the shape that DeepGEMM gives it, for one of DeepGEMM's real kernels.

The library itself needs a GPU. It writes each kernel into a new folder under the home folder.
"""

import importlib.util
import subprocess
import uuid
from pathlib import Path

from measure import cpu_seconds, report

SOURCE = """#include <deep_gemm/impls/sm90_bf16_gemm.cuh>
using namespace deep_gemm;
constexpr auto K = cute::UMMA::Major::K;
static void instantiate() {
  auto kernel = reinterpret_cast<void*>(&sm90_bf16_gemm_impl<K, K, 0, 4096, 7168, 1, 128, 128, 64,
      128, 128, 128, 5, 128, 256, 1, false, 132, GemmType::Normal, false, cutlass::bfloat16_t>);
}
"""
FLAGS = """-std=c++20 -O3 --gpu-architecture=sm_90a --diag-suppress=39,161,174,177,186,940
--compiler-options=-fPIC --compiler-options=-fconcepts --expt-relaxed-constexpr
--expt-extended-lambda --compiler-options=-Wno-deprecated-declarations,-Wno-abi"""

headers = Path(importlib.util.find_spec("deep_gemm").origin).with_name("include")
folder = Path.home() / ".deep_gemm/tmp" / uuid.uuid4().hex
folder.mkdir(parents=True)
source, cubin = folder / "kernel.cu", folder / "kernel.cubin"
source.write_text(SOURCE)
started = cpu_seconds()
command = ["nvcc", source, "--cubin", "--output-file", cubin, "--include-path", headers]
subprocess.run([*command, *FLAGS.split()], check=True, cwd=folder)
report(started, cubin)
