"""What the jobs share. Each prints a digest of what it built, and its compile's CPU seconds."""

import hashlib
import json
import os
from pathlib import Path


def cpu_seconds():
    """Of this process and of the children that it has waited for."""
    return sum(os.times()[:4])


def report(started, *files):
    seconds = cpu_seconds() - started
    contents = sorted(Path(file).read_bytes() for file in files)
    assert contents
    digest = hashlib.sha256(b"".join(contents)).hexdigest()
    print(json.dumps({"digest": digest, "seconds": seconds}))
