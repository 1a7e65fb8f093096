"""torch.compile on the CPU, where Inductor builds C++. With an argument, its wrapper is C++ too."""

import os
import sys
from pathlib import Path

from measure import cpu_seconds, report

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
import torch
import torch._inductor.compile_fx
from torch._inductor.runtime.cache_dir_utils import cache_dir

started = cpu_seconds()
options = {"cpp_wrapper": len(sys.argv) > 1}
torch.compile(lambda x: (x.cos() + 1).softmax(-1), options=options)(torch.ones(4, 128))
report(started, *Path(cache_dir()).rglob("*.so"))
