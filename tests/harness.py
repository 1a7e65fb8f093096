"""Runs Kiln's programs for the tests. The gRPC client here is generated from the proto alone."""

import contextlib
import functools
import hashlib
import importlib
import json
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import types
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KILN_TEST_BUILD", ROOT / "build")).resolve()
KERNELS = ROOT / "kernels"
DATA = ROOT / "tests/data"
# In the sanitizers' build: what a plain program must preload to load one of Kiln's libraries.
SANITIZER = os.environ.get("KILN_TEST_PRELOAD", "")
GUEST_ENV = {"LD_PRELOAD": SANITIZER, "ASAN_OPTIONS": "detect_leaks=0"} if SANITIZER else {}


@dataclass(frozen=True)
class Release:
    """NVIDIA's wheels of one CUDA release, as ./dev unpacks them: "12.9", "13.0" or "current"."""

    name: str

    @property
    def folder(self):
        return Path(os.environ.get("KILN_TEST_RELEASES", BUILD / "deps")) / f"cuda-{self.name}"

    @property
    def library(self):
        (library,) = self.folder.glob("nvidia/*/lib/libnvrtc.so.1?")
        return library

    @property
    def linker(self):
        (library,) = self.folder.glob("nvidia/*/lib/libnvJitLink.so.1?")
        return library

    @property
    def version(self):
        """Such as (13, 0)."""
        (builtins,) = self.library.parent.glob("libnvrtc-builtins.so.*")
        return tuple(int(number) for number in builtins.name.split(".")[2:4])


# The default toolchain of this run.
RELEASE = Release(os.environ.get("KILN_TEST_RELEASE", "13.0"))

EMPTY_KERNEL = 'extern "C" __global__ void k() {}\n'
# Each macro doubles the one before, so the preprocessor works for ever in little memory.
ENDLESS = "".join(
    ["#define A0\n", *(f"#define A{n + 1} A{n} A{n}\n" for n in range(60)), "A60\n"],
)
# Its cubin has over 2 MiB, and no two MiB of it are the same.
LARGE = "".join(f"__device__ int table{n}[100000] = {{{n + 1}}};\n" for n in range(6))


def numbered(number):
    """A program whose constant `value` tells which source its binary came from."""
    return f"__constant__ int value = {number};\n{EMPTY_KERNEL}"


def slow(number):
    """As `numbered`, but half a second or so to compile."""
    doubling = "".join(f"#define B{n + 1} B{n} B{n}\n" for n in range(17))
    return f"#define B0\n{doubling}B17\n{numbered(number)}"


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def in_parallel(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def run(*command, status=0, env=None, **settings):
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=settings.pop("timeout", 300),
        env={**os.environ, **(env or {})},
        **settings,
    )
    assert status in (None, result.returncode), (result.returncode, result.stdout, result.stderr)
    return result


def cli(*arguments, **settings):
    return run(BUILD / "bin/kiln", *arguments, **settings)


def cli_json(*arguments, **settings):
    return json.loads(cli(*arguments, "--json", **settings).stdout)


def gtest_suites(*programs):
    listings = {name: run(BUILD / "bin" / name, "--gtest_list_tests").stdout for name in programs}
    return [
        (name, suite)
        for name, text in listings.items()
        for suite in re.findall(r"^(\S+)\.(?: |$)", text, re.MULTILINE)
    ]


def run_gtest(program, suite):
    printed = run(BUILD / "bin" / program, f"--gtest_filter={suite}.*", cwd=ROOT).stdout
    if "[  PASSED  ] 0 tests" in printed:
        pytest.skip(printed.split("Skipped\n")[1].splitlines()[0])


def missing_tool(reason):
    """Skips the test. In CI it fails the test, since there a skip would go unnoticed."""
    (pytest.fail if os.environ.get("KILN_TEST_REQUIRE_TOOLS") else pytest.skip)(reason)


def require_programs(*names):
    for name in names:
        if not shutil.which(name):
            missing_tool(f"{name} is not on PATH; ./dev test installs it")


def hiding(folder):
    """A command prefix under which `folder` is empty."""
    script = f'mount -t tmpfs none "{folder}" && exec "$@"'
    for unshare in (["unshare", "--mount"], ["unshare", "--mount", "--map-root-user"]):
        prefix = [*unshare, "sh", "-c", script, "sh"]
        probe = run(*prefix, "ls", folder, status=None)
        if (probe.returncode, probe.stdout) == (0, ""):
            return prefix
    pytest.skip("mount namespaces are not allowed here")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def suspend(pid):
    """Returns once every thread has stopped. The others run on until one has taken the signal."""

    def has_stopped():
        with contextlib.suppress(OSError):
            stats = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
            return all(stat.rsplit(")", 1)[1].split()[0] in "TZ" for stat in stats)

    os.kill(pid, signal.SIGSTOP)
    wait_until(has_stopped)


def kill_and_wait(pid):
    """Returns once the last thread has gone, and so the process's sockets and locks."""
    os.kill(pid, signal.SIGKILL)
    threads = Path(f"/proc/{pid}/task")

    def has_ended():
        try:
            return not is_running(pid) and len(os.listdir(threads)) <= 1
        except OSError:
            return True

    wait_until(has_ended)


def children_of(pid):
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent = stat.read_text().rsplit(")", 1)[1].split()[:2]
        except (OSError, IndexError):
            continue
        if int(parent) == pid and state != "Z":
            children.append(int(stat.parent.name))
    return children


def per_user_daemons(runtime_folder):
    """Their process ids, also of a daemon that has no socket yet."""
    setting = os.fsencode(f"KILN_RUNTIME_DIR={runtime_folder}")
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            detached = b"--detach" in (process / "cmdline").read_bytes().split(b"\0")
            if detached and setting in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


def kill_per_user_daemons(runtime_folder):
    def none_left():
        found = per_user_daemons(runtime_folder)
        for pid in found:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        return not found

    wait_until(none_left)


def generate_stubs(folder):
    """Writes the package kiln.v1 into `folder`, as a user of the gRPC service would."""
    from grpc_tools import protoc

    folder.mkdir(exist_ok=True)
    files = [f"kiln/v1/{name}.proto" for name in ("kernel", "messages", "kiln")]
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    assert protoc.main(["protoc", f"-I{ROOT / 'proto'}", *outputs, *files]) == 0


@functools.cache
def proto():
    """Every message and enum value by name, and KilnStub."""
    folder = Path(tempfile.mkdtemp(prefix="kiln-proto-"))
    generate_stubs(folder)
    sys.path.append(str(folder))
    names = {}
    for module in ("kernel_pb2", "messages_pb2", "kiln_pb2", "kiln_pb2_grpc"):
        names.update(vars(importlib.import_module(f"kiln.v1.{module}")))
    sys.path.remove(str(folder))
    shutil.rmtree(folder)
    return types.SimpleNamespace(**names)


def request(source, target="sm_80", program=None, **fields):
    text = {"source" if isinstance(source, str) else "source_data": source}
    return proto().CompileRequest(program={**text, **(program or {})}, targets=[target], **fields)


def code_of(result):
    """The name of a result's error, or of its first refused launch's, or None."""
    for part in (result, *result.verdicts):
        if part.HasField("error"):
            return proto().ErrorCode.Name(part.error.code)
    return None


def origin_of(result):
    return proto().Origin.Name(result.origin)


def value_of(result):
    assert code_of(result) is None, result.error
    return result.artifact.constants["value"]


def state_of(path, want_content):
    path = Path(os.fsdecode(path))
    if not path.is_file():
        return {"kind": "ABSENT"}
    content, status = path.read_bytes(), path.stat()
    return {
        "kind": "PRESENT",
        "sha256": hashlib.sha256(content).digest(),
        "size": len(content),
        "identity": status.st_ino,
        "modified": int(status.st_mtime),
        "content": content if want_content else b"",
    }


class Daemon:
    """A kilnd with a folder of its own, for its socket, its log and by default its cache."""

    def __init__(
        self, *flags, prefix=(), wait=True, program=BUILD / "bin/kilnd", token=None, **settings
    ):
        self.folder = Path(tempfile.mkdtemp(prefix="kilnd-"))
        self.cache = self.folder / "cache.db"
        flags = [str(flag) for flag in flags]
        # What the trials find must not depend on the machine's load.
        defaults = {
            "--listen": f"unix:{self.folder}/s",
            "--cache": self.cache,
            "--trial-time": "1h",
        }
        for flag, value in defaults.items():
            if flag not in flags:
                flags += [flag, str(value)]
        self.command = [*map(str, prefix), str(program), *flags]
        self.settings, self.token = settings, token
        self.start(wait)

    def start(self, wait=True):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log, **self.settings)
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        wait_until(lambda: re.search(r'\bready[ "]', self.log()) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.addresses = re.findall(r'listening(?: address=|","address":")([^"\s]+)', self.log())
        self.address = self.addresses[0]
        vars(self).pop("stub", None)

    def channel(self):
        import grpc

        options = {"grpc.max_receive_message_length": -1, "grpc.use_local_subchannel_pool": 1}
        return grpc.insecure_channel(self.address, list(options.items()))

    @functools.cached_property
    def stub(self):
        stub = proto().KilnStub(self.channel())
        for name, method in vars(stub).items() if self.token else ():
            metadata = [("authorization", f"Bearer {self.token}")]
            setattr(stub, name, functools.partial(method, metadata=metadata))
        return stub

    def compile(self, *arguments, **fields):
        return self.stub.Compile(request(*arguments, **fields), timeout=300).results[0]

    def compile_with_files(self, asked):
        """Answers the daemon's questions from this machine's disk."""
        outbox = queue.SimpleQueue()
        outbox.put(proto().ClientMessage(compile=asked))
        try:
            for message in self.stub.WithFiles(iter(outbox.get, None), timeout=300):
                if message.HasField("compile"):
                    return message.compile.results[0]
                states = [
                    state_of(path, message.files.want_content) for path in message.files.paths
                ]
                outbox.put(proto().ClientMessage(files={"files": states}))
        finally:
            outbox.put(None)

    def stats(self):
        return self.stub.GetStats(proto().GetStatsRequest(), timeout=60)

    def cli(self, *arguments, env=None, **settings):
        return cli(*arguments, env={"KILN_SERVER": self.address, **(env or {})}, **settings)

    def json(self, *arguments, **settings):
        return json.loads(self.cli(*arguments, "--json", **settings).stdout)

    def result(self, file, *arguments, target="sm_80", **settings):
        return self.json("compile", file, "--target", target, *arguments, **settings)["results"][0]

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def wait_for_pch_builds(self):
        def all_ended():
            log = self.log()
            return log.count(" building a precompiled") == len(re.findall(" built (a|no) pre", log))

        wait_until(all_ended)

    def wait_for_uploads(self):
        wait_until(lambda: self.stats().pending_uploads == 0)

    def warnings(self):
        return [line for line in self.log().splitlines() if "Z warning " in line]

    def workers(self):
        return [pid for zygote in children_of(self.process.pid) for pid in children_of(zygote)]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """A sanitizer's finding, a leak included, shows here as a status other than 0."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
        assert self.process.wait(60) in (0, -signal.SIGKILL), self.log()

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        try:
            self.stop()
        finally:
            self.kill()
            shutil.rmtree(self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
