"""Beyond loopback, daemons and clients need TLS unless the user allows plaintext."""

import os
import socket
import sys

import pytest
from harness import BUILD, EMPTY_KERNEL, GUEST_ENV, ROOT, cli, run, write
from network import ADDRESSES, private_network

KILN = BUILD / "bin/kiln"
HEADLESS = "kiln-replicas.default.svc.cluster.local"
FIRST = ADDRESSES[0]


@pytest.fixture
def inside():
    with private_network([HEADLESS]) as prefix:
        yield prefix


def names_both_ways_out(text):
    return "--tls-c" in text and "--allow-plaintext" in text


def test_a_daemon_needs_tls_beyond_loopback(inside):
    # The missing NVRTC stops a daemon that has accepted its flags.
    command = [*inside, BUILD / "bin/kilnd", "--nvrtc", "missing"]
    command += ["--token-file", write("tokens", "secret")]
    for address in ("0.0.0.0:0", "[::]:0", ":0", f"127.0.0.1:0,{FIRST}:0", f"{HEADLESS}:0"):
        refused = run(*command, "--listen", address, env={"KILN_ALLOW_PLAINTEXT": "0"}, status=2)
        assert names_both_ways_out(refused.stderr)
    allowed = run(*command, "--listen", ":0", env={"KILN_ALLOW_PLAINTEXT": "1"}, status=1)
    assert "no NVRTC at" in allowed.stderr


def test_a_client_needs_tls_for_each_form_of_address_beyond_loopback(inside):
    def is_refused(server):
        printed = run(*inside, KILN, "health", "--server", server, "--timeout", "0.1", status=3)
        return names_both_ways_out(printed.stderr)

    beyond = [FIRST, f"{FIRST}:1", f"http://{FIRST}:1", f"dns:///{HEADLESS}:1", f"dns:{FIRST}:1"]
    beyond += [f"ipv4:127.0.0.1:1,{FIRST}:1", "ipv6:[::1]:1,[2001:db8::1]:1", "::1:1"]
    beyond += [f"dns://{FIRST}/localhost:1", "localhost.example:1", f"localhost:1@{FIRST}"]
    assert [server for server in beyond if not is_refused(server)] == []
    local = ["localhost:1", "[::1]:1", "http://127.0.0.2:1", "dns:///localhost:1", "unix:none"]
    local += ["ipv4:127.0.0.1:1,127.0.0.2:1", "ipv6:[::1]:1"]
    assert [server for server in local if is_refused(server)] == []


def test_every_client_refuses_plaintext_until_it_is_allowed(inside, start):
    flags = ["--listen", f"{FIRST}:0", "--allow-unauthenticated", "--allow-plaintext"]
    daemon = start(*flags, prefix=inside)
    env = {"KILN_SERVER": daemon.address, **GUEST_ENV}
    compiling = [*inside, KILN, "compile", write("k.cu", EMPTY_KERNEL), "-t", "sm_80"]
    python = [*inside, sys.executable, "-c"]
    env["PYTHONPATH"] = f"{ROOT / 'client/sdk/python'}:{os.environ.get('PYTHONPATH', '')}"

    assert names_both_ways_out(run(*compiling, env=env, status=3).stderr)
    refused = run(*python, "import kiln; kiln.Client().stats()", env=env, status=1)
    assert names_both_ways_out(refused.stderr)
    program = [*inside, KILN, "run", "--", "sh", "-c", 'echo "[$KILN_RELAY]"']
    plain = run(*program, env=env)
    (line,) = plain.stderr.splitlines()
    assert plain.stdout == "[]\n" and "without Kiln" in line and names_both_ways_out(line)
    assert " request " not in daemon.log()

    run(*compiling, "--allow-plaintext", env=env)
    run(*python, "import kiln; kiln.Client(allow_plaintext=True).stats()", env=env)
    assert "relay" in run(*program, env=env | {"KILN_ALLOW_PLAINTEXT": "1"}).stdout


def test_a_proxy_variable_does_not_divert_a_call_to_loopback(start):
    daemon = start("--listen", "127.0.0.1:0")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        env = dict.fromkeys(["grpc_proxy", "https_proxy", "http_proxy"], f"http://{address}")
        env |= {"no_proxy": "", "no_grpc_proxy": "", "GRPC_ADDRESS_HTTP_PROXY": address}
        env["GRPC_ADDRESS_HTTP_PROXY_ENABLED_ADDRESSES"] = "127.0.0.0/8"
        assert cli("health", "--server", daemon.address, env=env).stdout == "serving\n"
