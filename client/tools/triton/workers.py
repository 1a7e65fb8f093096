"""Processes that work through a folder of jobs, which are the files 0.job, 1.job and so on.

Workers are forked from a Python that has loaded Triton and nothing of the program's, so it has no
threads, no CUDA and no connections to other ranks.
"""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Work = Callable[[int, Any], None]


def job_file(folder: Path, index: int) -> Path:
    return folder / f"{index}.job"


def claim(folder: Path, index: int) -> Path | None:
    """Claims a job by renaming its file. Returns the new path, or None if it is already claimed."""
    try:
        return job_file(folder, index).rename(folder / f"{index}.claimed")
    except FileNotFoundError:
        return None


def _work_through(folder: Path, jobs: int, work: Work) -> None:
    # If memory runs out, Linux should kill a worker, and not the program.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Temporary files go in the jobs' folder, since a killed worker would leave ptxas's files
    # behind.
    tempfile.tempdir = str(folder)
    for index in range(jobs):
        if claimed := claim(folder, index):
            # Triton's own key is incomplete, so no job may find the kernel of another.
            os.environ["TRITON_CACHE_DIR"] = str(folder / f"{index}.cache")
            work(index, json.loads(claimed.read_bytes()))


def fork_worker(folder: Path, jobs: int, work: Work) -> None:
    """Forks a worker, which calls `work` with each job that it can claim and then exits with 0."""
    if os.fork() == 0:
        status = 1
        try:
            _work_through(folder, jobs, work)
            status = 0
        finally:
            os._exit(status)
