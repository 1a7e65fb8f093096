"""tidy.py BUILD: runs clang-tidy on each file of a unity build that is not generated code."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def is_clean(build: Path, file: str) -> bool:
    folders = f"^{ROOT}/(client|common|server|tests)/"
    command = ["clang-tidy", "--quiet", "-p", str(build), f"--header-filter={folders}"]
    command += [
        f"--config-file={ROOT / '.clang-tidy'}",
        "--extra-arg=-Wno-unknown-warning-option",
        "--extra-arg=-Wthread-safety",
        file,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, result.stderr)
    return result.returncode == 0


def main(build: Path) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    files = sorted({entry["file"] for entry in entries if not entry["file"].endswith(".pb.cc")})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda file: is_clean(build, file), files))
    print(f"{sum(clean)} of {len(clean)} targets are clean")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
