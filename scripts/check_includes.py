"""check_includes.py [ROOT]: fails if a file includes from a folder that it may not depend on."""

import re
import sys
from pathlib import Path

BASE = ["common", "server/support"]
STEP = [*BASE, "server/step"]
TOOL = [
    *STEP,
    "server/inputs",
    "server/run",
    "server/tools/diagnostics",
    "server/tools/made_up_names.h",
]
LIBRARY_TOOL = [*TOOL, "server/tools/library_tool.h"]
CORE = [*TOOL, "server/cache", "server/tools"]
# What the drop-in and the workers may use: it needs only libc and the C++ library.
BARE = [
    *(f"common/base/{name}.h" for name in ("fd", "path_text", "shared_library")),
    *(f"common/{tool}/{name}.h" for tool in ("nvrtc", "nvjitlink") for name in ("call", "library")),
    "common/ipc/wire.h",
]

# For each folder, what it may include besides itself. The longest name that fits a file applies.
ALLOWED = {
    "common": [],
    "common/base": [],
    "server/support": ["common"],
    "server/step": ["common/base", "server/support"],
    "server/cache": [
        *(f"common/{name}" for name in ("base", "config", "files")),
        "server/support",
        "server/step/description.h",
        "server/step/entry_id.h",
        "server/step/inputs.h",
        "server/step/key.h",
        "server/step/outcome.h",
    ],
    "server/cache/shared/s3": [
        "common/base",
        "common/config/loopback.h",
        "common/ipc/process.h",
        "common/nvrtc/source_text.h",
        "server/cache",
        "server/support/log.h",
    ],
    "server/inputs": ["common/base", "server/support", "server/step"],
    "server/run": ["common/base", "common/ipc", "server/support"],
    "server/run/worker": BARE,
    "server/tools": TOOL,
    "server/tools/caller": STEP,
    "server/tools/diagnostics": BASE,
    "server/tools/nvrtc": TOOL,
    "server/tools/nvjitlink": LIBRARY_TOOL,
    "server/tools/nvfatbin": LIBRARY_TOOL,
    "server/core": CORE,
    "server/core/pipeline": [*STEP, "server/cache", "server/run/scheduler.h"],
    "server/api": [*BASE, "server/cache", "server/core"],
    "server/daemon": [*BASE, "server/api", "server/cache"],
}
# Each folder of client/ may include only the folders before it, so there can be no cycle.
CLIENT_LAYERS = [
    *("sdk", "console", "guest", "check", "recording", "relay", "traced", "tools"),
    *("run", "warm", "commands", "cli"),
]
# Code that is loaded into other programs gets no protobuf, gRPC or threads.
GUEST_FILES = re.compile(r"client/(guest/|(tools/\w+|traced)/(drop_in|reference|tracer))")
GUEST = [*BARE, "client/guest"]


def client_rules(root: Path) -> dict[str, list[str]]:
    rules = {
        f"client/{layer}": ["common", *(f"client/{each}" for each in CLIENT_LAYERS[:index])]
        for index, layer in enumerate(CLIENT_LAYERS)
    }
    # A tool does not include another tool, and `kiln run` knows the tools only through their list.
    for declaration in root.glob("client/tools/*/tool.toml"):
        rules[str(declaration.parent.relative_to(root))] = rules["client/tools"]
    rules["client/run"] = [*rules["client/tools"], "client/tools/list.h"]
    return rules


def is_under(path: str, name: str) -> bool:
    return path == name or path.startswith((f"{name}/", f"{name}."))


def violations(root: Path) -> list[str]:
    found = []
    rules = {**ALLOWED, **client_rules(root)}
    for top in ("client", "common", "server"):
        for file in sorted(
            path for path in (root / top).rglob("*") if path.suffix in (".h", ".cc")
        ):
            path = str(file.relative_to(root))
            own = max((name for name in rules if is_under(path, name)), key=len, default=None)
            if own is None:
                found.append(f"{path} is in a folder that has no rule")
                continue
            allowed = [own, *rules[own]]
            if GUEST_FILES.match(path):
                allowed = [own, *GUEST, *({"client/traced"} & set(allowed))]
            pattern = r'^#include "((?:client|common|server|tests)/[^"]+)"'
            for included in re.findall(pattern, file.read_text(), re.MULTILINE):
                if not any(is_under(included, name) for name in allowed):
                    found.append(f"{path} may not include {included}")
    return found


if __name__ == "__main__":
    problems = violations(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent)
    sys.exit("\n".join(problems) or None)
