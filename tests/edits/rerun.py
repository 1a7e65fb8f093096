"""What the edit-and-rerun generators share.

Each generator writes a program from a seed, runs it under Kiln, makes one edit that matters,
empties the framework's own cache, and compares Kiln's answer with a plain run's.
"""

import os


def seeds(quick):
    """`quick` seeds in ./dev test, and as many as KILN_TEST_EDITS says in ./dev edits."""
    first = int(os.environ.get("KILN_TEST_FIRST_SEED", 0))
    return range(first, first + int(os.environ.get("KILN_TEST_EDITS", quick)))
