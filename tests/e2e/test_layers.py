"""The lint that holds the direction of includes."""

import sys

from harness import ROOT, run, write


def test_the_cache_may_not_include_a_tool_nor_a_tool_another():
    write("server/cache/disk/a.h", '#include "server/step/outcome.h"\n#include "server/run/b.h"')
    write("server/tools/nvrtc/c.cc", '#include "server/tools/nvjitlink/d.h"')
    write("server/new/e.h", "")
    assert run(
        sys.executable, ROOT / "scripts/check_includes.py", ".", status=1
    ).stderr.splitlines() == [
        "server/cache/disk/a.h may not include server/run/b.h",
        "server/new/e.h is in a folder that has no rule",
        "server/tools/nvrtc/c.cc may not include server/tools/nvjitlink/d.h",
    ]
