"""Compiles a recording's recipes for other GPUs, for `kiln warm --target`.

client/warm/replay.proto describes the folder that it is given.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from _kiln_hook import cores
from _kiln_hook.patching import Call, wrap

from . import kernels, pipeline, recipes, workers
from .recipes import Recipe

# Where the recorded program's Triton was installed. The IR names the files of Triton's own
# functions, so those paths must be the recorded paths.
_recorded_folder = ""


class _FrontEndPassed(BaseException):
    pass


class _FrontEndOnly(kernels.Assistant):
    def outputs_for(self, key: object) -> Any:
        raise _FrontEndPassed


def _load(recipe: Recipe) -> None:
    """Imports the recipe's Triton. Exits with a message if this Python cannot follow the recipe."""
    if recipe["format"] > recipes.FORMAT:
        sys.exit("kiln: a newer release of Kiln made this recording")
    package = recipe["package"]
    if package in sys.modules:
        return
    # The recorded program has compiled, so it did not use Triton's interpreter.
    os.environ.pop("TRITON_INTERPRET", None)
    try:
        importlib.import_module(package)
    except ImportError as problem:
        needed = f"{package} {recipe['version']}"
        sys.exit(f"kiln: the recording needs {needed}, but {sys.executable} says: {problem}")
    folder = recipes.folder_of(package)

    generator = importlib.import_module(f"{package}.compiler.code_generator").CodeGenerator

    @wrap(None, generator, "__init__", "file_name", any_arguments=True)
    def _(call: Call) -> Any:
        path = call["file_name"] or ""
        is_tritons = path.startswith(f"{folder}/")
        return (
            call(file_name=_recorded_folder + path.removeprefix(folder)) if is_tritons else call()
        )

    recipes.prepare(package, recipe["sm"])


def _adopt_settings(recipe: Recipe) -> None:
    global _recorded_folder
    _recorded_folder = recipe["triton_folder"]
    for _, name, _ in pipeline.variables(recipe["package"]):
        os.environ.pop(name, None)
    os.environ.update(recipe["variables"])


def _other_compiler(recipe: Recipe) -> str | None:
    package = recipe["package"]
    ours = recipes.compilers_of(package, recipes.backend_for(package, recipe["sm"]))
    if ours["Triton"] != recipe["compilers"]["Triton"]:
        return (
            f"the recording was made with a build of {package} {recipe['version']}, and nothing "
            f"that the {sys.modules[package].__version__} of {sys.executable} compiles would hit"
        )
    named, recorded = recipes.named_assemblers(), recipe["named_assemblers"]
    for variable in sorted(named | recorded):
        if named.get(variable) != recorded.get(variable):
            return f"{variable} must name the same ptxas as it did for the recorded program"
    if ours["ptxas"] != recipe["compilers"]["ptxas"]:
        return (
            f"the recording was made with a different ptxas from the one that {package} uses here"
        )
    return None


def _is_complete(recipe: Recipe) -> bool:
    """Returns whether the front end accepts the recipe for the recorded GPU.

    It accepted the original kernel, so a failure means that the recipe lacks something.
    """
    try:
        with contextlib.suppress(Exception), kernels.assisted_by(_FrontEndOnly()):
            recipes.follow(recipe, recipe["sm"], [])
    except _FrontEndPassed:
        return True
    return False


def _cause_of(error: BaseException) -> str:
    """Returns the innermost message. Triton wraps an error once for each calling function."""
    while error.__cause__ is not None:
        error = error.__cause__
    # ptxas's own line names a temporary file, and is followed by a command that names it again.
    of_ptxas = re.search(r"\b(?:error|fatal) +: (.+)", str(error))
    return f"ptxas: {of_ptxas[1]}" if of_ptxas else str(error) or type(error).__name__


def _replay(recipe: Recipe, sm: int) -> dict[str, str]:
    _adopt_settings(recipe)
    if mismatch := _other_compiler(recipe):
        return {"outcome": "FAILED", "message": mismatch}
    try:
        recipes.follow(recipe, sm, [])
    except Exception as error:
        outcome = "DOES_NOT_COMPILE" if _is_complete(recipe) else "INCOMPLETE_RECIPE"
        return {"outcome": outcome, "message": _cause_of(error)}
    return {"binary": str(next(Path(os.environ["TRITON_CACHE_DIR"]).glob("*/*.cubin")))}


def main(folder: Path) -> None:
    def work(index: int, job: Any) -> None:
        # The program has shown its kernels' warnings, and the report has their errors.
        for descriptor in (1, 2):
            os.dup2(nowhere, descriptor)
        recipe = json.loads(job["recipe"])
        result = {"configuration": recipe["configuration"], **_replay(recipe, job["sm"])}
        (folder / f"{index}.result").write_text(json.dumps(result))

    nowhere, jobs = os.open(os.devnull, os.O_WRONLY), list(folder.glob("*.job"))
    for job in jobs:
        _load(json.loads(json.loads(job.read_bytes())["recipe"]))
    for _ in range(min(len(jobs), cores.workers())):
        workers.fork_worker(folder, len(jobs), work)
    with contextlib.suppress(ChildProcessError):
        while True:
            # A compiler that crashes kills its worker, so another worker is started.
            if os.wait()[1] != 0 and any(folder.glob("*.job")):
                workers.fork_worker(folder, len(jobs), work)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
