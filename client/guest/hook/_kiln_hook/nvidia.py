"""The variables that NVIDIA's compilers read, whichever library links or starts them."""

from __future__ import annotations

import os
import re

# One compiler often embeds another, so a tool keys all of these variables and never a subset.
# client/guest/drop_in/library_call.cc has the exact names that NVRTC and nvJitLink read.
_VARIABLES = re.compile(
    r"(NVRTC|NVJITLINK|(LIB|NV_)?NVVM|EDG|PTXAS|FINALIZER|TILEIR(AS)?)_|CUDA_[0-9a-f]{8}$"
    r"|NVRTCWIZ|LLVM_OVERRIDE_PRODUCER|DUMP_KNOBS_TO_FILE|CAN_FINALIZE_DEBUG"
)


def variables() -> dict[str, str]:
    """Returns those variables of NVIDIA's compilers that are set, with their values."""
    return {name: os.environ[name] for name in filter(_VARIABLES.match, os.environ)}
