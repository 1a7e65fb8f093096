import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, RELEASE, Daemon, cli, kill_per_user_daemons, missing_tool
from redis_server import Redis
from s3_server import S3, weed
from tiers import FolderTier, RedisTier, S3Tier

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
os.environ["GRPC_VERBOSITY"] = "NONE"
os.environ["PATH"] = f"{BUILD / 'bin'}:{os.environ['PATH']}"
for name in list(os.environ):
    if name.startswith("KILN_") and not name.startswith("KILN_TEST_"):
        del os.environ[name]
# Kiln looks for NVIDIA's wheels here first. With none, as on a GPU machine, the toolkit serves.
if RELEASE.folder.is_dir():
    os.environ["PYTHONPATH"] = str(RELEASE.folder)

# `nohup` and a shell's `&` start the tests with signals ignored, which every child would inherit. A
# handler that does nothing has the same effect here, and a child starts with the default action.
for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_configure(config):
    config.addinivalue_line("markers", "compat: depends on NVRTC, so it runs on every release")


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """The test's working directory, home and runtime folder. Short, since sockets go in it."""
    path = Path(tempfile.mkdtemp(prefix="kiln-test-")).resolve()
    (path / "work").mkdir()
    monkeypatch.chdir(path / "work")
    monkeypatch.setenv("KILN_RUNTIME_DIR", str(path / "run"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(path / "state"))
    yield path / "work"
    if any(path.glob("run/*.sock")):
        cli("daemon", "stop", env={"KILN_SERVER": ""})
    kill_per_user_daemons(path / "run")
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def daemon():
    """One daemon for a file's tests that neither harm it nor count on an empty cache.

    Which files share a worker varies between runs, so no file may see the entries of another.
    """
    with Daemon() as shared:
        yield shared


@pytest.fixture
def start():
    started = []

    def start_one(*flags, **settings):
        started.append(Daemon(*flags, **settings))
        return started[-1]

    yield start_one
    for each in started:
        each.close()


def _installed(variable):
    if not os.environ.get(variable):
        missing_tool(f"{variable} is not set; ./dev test sets it")
    return Path(os.environ[variable])


@pytest.fixture
def cuda12():
    return _installed("KILN_TEST_CUDA12")


@pytest.fixture
def cutlass():
    return _installed("KILN_TEST_CUTLASS")


@pytest.fixture
def fake_gpus(monkeypatch, folder):
    """An H100 PCIe and an A10. Returns a function that gives the driver's log."""
    log = folder / "driver.log"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "fake-driver"))
    monkeypatch.setenv("FAKE_CUDA_GPUS", "90:114,86:72")
    monkeypatch.setenv("FAKE_CUDA_LOG", str(log))
    return lambda: log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def start_redis():
    started = []
    yield lambda *flags: started.append(Redis(*flags)) or started[-1]
    for each in started:
        each.process.kill()


@pytest.fixture
def redis(start_redis):
    return start_redis()


def _uses_s3(test):
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return "s3" in test.fixturenames or parameters.get("tier") == "s3"


@pytest.fixture(scope="session", autouse=True)
def starting_s3(request):
    """SeaweedFS takes no write in its first 20 s, so it is started before the first test."""
    if weed() and any(map(_uses_s3, request.session.items)):
        with contextlib.closing(S3(weed(), wait=False)) as server:
            yield server
    else:
        yield None


@pytest.fixture(scope="session")
def s3(starting_s3):
    if not weed():
        missing_tool("SeaweedFS is missing; ./dev test installs it if there is micromamba or conda")
    assert starting_s3, "_uses_s3 must recognise this test"
    starting_s3.wait_until_ready()
    return starting_s3


@pytest.fixture
def bucket(s3, monkeypatch):
    made = S3Tier(s3, monkeypatch)
    yield made
    made.close()


@pytest.fixture(params=["redis", "folder", "s3"])
def tier(request, folder):
    if request.param == "s3":
        yield request.getfixturevalue("bucket")
        return
    is_redis = request.param == "redis"
    made = RedisTier(request.getfixturevalue("redis")) if is_redis else FolderTier(folder)
    yield made
    made.close()
