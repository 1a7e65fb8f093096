"""A network of the test's own, in which addresses beyond loopback lead nowhere but to itself."""

import contextlib
import subprocess

import pytest
from harness import run, write

# From the range that is kept for documentation.
ADDRESSES = ["192.0.2.1", "192.0.2.2"]


@contextlib.contextmanager
def private_network(names=()):
    """Gives a command prefix. Under it the only device is loopback, which also has ADDRESSES, and
    each of `names` resolves to all of those."""
    unshare = ["unshare", "--map-root-user", "--net", "--mount"]
    if run(*unshare, "true", status=None).returncode != 0:
        pytest.skip("network namespaces are not allowed here")
    lines = [f"{address} {name}\n" for name in names for address in ADDRESSES]
    write("hosts", "".join(["127.0.0.1 localhost\n", *lines]))
    steps = ["ip link set lo up", *(f"ip address add {each}/32 dev lo" for each in ADDRESSES)]
    script = " && ".join([*steps, "mount --bind hosts /etc/hosts", "echo ready", "read -r _"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*unshare, "sh", "-c", script], **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        namespaces = ["--user", "--net", "--mount", "--preserve-credentials"]
        yield ["nsenter", f"--target={holder.pid}", *namespaces, "--wd"]
