"""A virtual environment as a new user has it: no CUDA toolkit, and none of this run's variables."""

import os
import sys
from pathlib import Path

from harness import ROOT, hiding, run


def newest(pattern):
    return max((ROOT / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)


def wheel():
    return newest("*manylinux*.whl")


class Environment:
    def __init__(self, folder):
        self.folder = folder
        run(sys.executable, "-m", "venv", folder)
        toolkits = [Path(name).resolve() for name in ("/usr/local/cuda", "/opt/cuda")]
        self.no_toolkit = [word for path in toolkits if path.exists() for word in hiding(path)]

    def install(self, *requirements):
        """This keeps the variables, which may say how to reach the package index."""
        pip = [self.folder / "bin/pip", "install", *requirements]
        run(*self.no_toolkit, "env", "-u", "PYTHONPATH", *pip, timeout=3600)

    def packages(self):
        return set(self.run("pip", "list", "--format=freeze").stdout.split())

    def run(self, *command, env=None, **settings):
        """The environment is on PATH, but not activated. Each test has its own daemon and home."""
        variables = {
            "PATH": f"{self.folder}/bin:/usr/bin:/bin",
            "HOME": Path(os.environ["XDG_CACHE_HOME"]).parent,
            "KILN_RUNTIME_DIR": os.environ["KILN_RUNTIME_DIR"],
            **(env or {}),
        }
        assignments = [f"{name}={value}" for name, value in variables.items()]
        return run(*self.no_toolkit, "env", "-i", *assignments, *command, **settings)
