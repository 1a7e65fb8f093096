"""quack's softmax for sm_90, through quack's own cache of object files. It needs no GPU."""

import os
from pathlib import Path

os.environ.update(CUTE_DSL_ARCH="sm_90a", QUACK_ARCH="90", QUACK_CACHE_DIR="quack-cache")

from cutlass import BFloat16
from measure import cpu_seconds, report
from quack.softmax import Softmax

started = cpu_seconds()
Softmax.compile(BFloat16, BFloat16, 4096)
report(started, *Path("quack-cache").rglob("*.o"))
