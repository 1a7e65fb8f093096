"""Runs the main.py in each folder that stdin names, and prints its `result` as JSON.

The module that the argument names is imported once, and each program runs in a fork. A program is
given `CACHE`, an empty folder for the library's own cache.
"""

import importlib
import json
import os
import runpy
import sys
import tempfile
import traceback
from pathlib import Path


def run_program(folder):
    os.chdir(folder)
    if Path("variables.json").exists():
        os.environ.update(json.loads(Path("variables.json").read_text()))
    sys.path.insert(0, str(folder))
    given = {"CACHE": tempfile.mkdtemp(dir=os.environ["HOME"])}
    return {"result": runpy.run_path(str(folder / "main.py"), given, "__main__")["result"]}


if __name__ == "__main__":
    # What the library prints must not mix with the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    importlib.import_module(sys.argv[1])
    sys.dont_write_bytecode = True
    for line in sys.stdin:
        if os.fork() == 0:
            try:
                answer = run_program(Path(line.strip()))
            except Exception:
                answer = {"error": traceback.format_exc(limit=-2)}
            print(json.dumps(answer), file=answers, flush=True)
            os._exit(0)
        if status := os.wait()[1]:
            print(json.dumps({"error": f"its status was {status}"}), file=answers, flush=True)
