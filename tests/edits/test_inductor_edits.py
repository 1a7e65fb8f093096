"""After any edit, torch.compile under Kiln gives what it gives alone with an empty cache."""

import collections

from inductor_programs import AUTOGRAD, NOTHING, Program
from inductor_run import runner
from rerun import seeds

# The first ways build no C++, and include each part of a custom operator.
QUICK = 12


def problems(program, plain, kiln, folder, known):
    """`known` has earlier plain runs by way and number, since the reach does not change them."""
    before, after = program.files(program.before), program.files(program.after)
    original = known.get((program.name, program.before)) or plain(folder, before)
    cold = kiln(folder, before)
    is_served = program.way.level != NOTHING
    warm = kiln(folder, before) if is_served else cold
    expected, edited = plain(folder, after), kiln(folder, after)
    known[program.name, program.before], known[program.name, program.after] = original, expected
    if errors := [
        run["error"] for run in (original, expected, cold, warm, edited) if "error" in run
    ]:
        return errors[:1]
    checks = {
        "the edit changed nothing": original["answer"] != expected["answer"],
        "Kiln's first answer differs": cold["answer"] == original["answer"],
        "the unedited rerun differs": warm["answer"] == original["answer"],
        "the unedited rerun missed": warm["lowered"] == 0 or not is_served,
        "the unedited rerun ran AOTAutograd": warm["autograd_hits"]
        or program.way.level != AUTOGRAD,
        "Kiln's answer differs after the edit": edited["answer"] == expected["answer"],
    }
    return [problem for problem, holds in checks.items() if not holds]


def test_an_edit_gives_what_plain_torch_compile_gives():
    failures, levels, known = [], collections.Counter(), {}
    with runner() as plain, runner(kiln_flags=[]) as kiln:
        for seed in seeds(QUICK):
            program = Program(seed)
            levels[program.way.level] += 1
            for problem in problems(program, plain, kiln, f"seed-{seed}", known):
                failures.append(f"seed {seed} ({program.name}, {program.reach}): {problem}")
                print(failures[-1], flush=True)
    print(f"{levels.total()} edits, by the level that is served: {dict(levels)}")
    assert failures == []
