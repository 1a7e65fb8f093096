import sys
from pathlib import Path

import grpc
import kiln
import pytest
from certificates import issue
from harness import BUILD, EMPTY_KERNEL, GUEST_ENV, ROOT, proto, run, write

METHODS = proto().DESCRIPTOR.services_by_name["Kiln"].methods_by_name
CACHE_CALLS = {
    "ListCache",
    "ShowCacheEntry",
    "PruneCache",
    "VerifyCache",
    "ExportCache",
    "ImportCache",
}
ADMIN = {"AdoptToolchain", "Shutdown", "ZeroStats", *CACHE_CALLS}
TOKENS = "# who may call\nuser-secret\r\nadmin-secret admin  # the operator\n"
LOOPBACK = ("--listen", "127.0.0.1:0")


def statuses(channel, token=None, methods=METHODS):
    """Makes each call with an empty message. Any call is a stream on the wire."""
    metadata = [("authorization", token)] if token else []
    found = {}
    for name in methods:
        call = channel.stream_stream(f"/kiln.v1.Kiln/{name}")(
            iter([b""]), metadata=metadata, timeout=60
        )
        try:
            list(call)
        except grpc.RpcError as error:
            found[name] = error.code().name
        else:
            found[name] = "OK"
    return found


def denied(found):
    assert "UNAUTHENTICATED" not in found.values() and "UNAVAILABLE" not in found.values()
    return {name for name, status in found.items() if status == "PERMISSION_DENIED"}


def test_each_call_refuses_a_missing_or_wrong_token_and_admin_calls_a_users(start):
    daemon = start(*LOOPBACK, "--token-file", write("tokens", TOKENS))
    for token in (
        None,
        "Bearer wrong-secret",
        "Bearer user-secre",
        "Bearer ",
        "user-secret",
        "Bearer admin",
    ):
        assert set(statuses(daemon.channel(), token).values()) == {"UNAUTHENTICATED"}
    assert denied(statuses(daemon.channel(), "Bearer user-secret")) == ADMIN
    daemon.cli("health")
    # A shared daemon loads no library that a caller names, whoever that is.
    assert denied(statuses(daemon.channel(), "bearer admin-secret")) == {"AdoptToolchain"}
    assert daemon.process.wait(60) == 0
    assert "secret" not in daemon.log()


def test_with_no_tokens_only_the_owner_of_a_private_socket_is_admin(start):
    for daemon in (start(*LOOPBACK), start("--socket-mode", "666")):
        assert denied(statuses(daemon.channel())) == ADMIN
    assert denied(statuses(start().channel())) == {"AdoptToolchain"}


@pytest.fixture
def tls():
    for name, issuer in (
        ("ca", None),
        ("other", None),
        ("server", "ca"),
        ("user", "ca"),
        ("ops", "ca"),
    ):
        issue(name, issuer)
    issue("intruder", "other")
    return ["--listen", "localhost:0", "--tls-cert", "server.pem", "--tls-key", "server.key"]


def secure(daemon, name=None):
    pair = [Path(f"{name}.{kind}").read_bytes() for kind in ("key", "pem")] if name else []
    return grpc.secure_channel(
        daemon.address, grpc.ssl_channel_credentials(Path("ca.pem").read_bytes(), *pair)
    )


def test_each_call_refuses_a_missing_or_wrong_certificate(start, tls):
    daemon = start(*tls, "--tls-client-ca", "ca.pem", "--admin-subject", "ops")
    for channel in (daemon.channel(), secure(daemon), secure(daemon, "intruder")):
        assert set(statuses(channel).values()) == {"UNAVAILABLE"}
    assert denied(statuses(secure(daemon, "user"))) == ADMIN
    assert denied(statuses(secure(daemon, "ops"))) == {"AdoptToolchain"}


def test_a_certificate_can_have_the_writer_role(start, tls):
    flags = ["--tls-client-ca", "ca.pem", "--admin-subject", "ops", "--writer-subject", "user"]
    daemon = start(*tls, *flags)
    asked = proto().EntryMessage(request={"key": {"tool": "jax", "key": b"k"}, "mode": "LEASE"})
    for name, leased in (("user", True), ("ops", False)):
        call = proto().KilnStub(secure(daemon, name)).ExchangeEntry(iter([asked]), timeout=60)
        assert next(call).miss.leased == leased


def test_every_client_can_use_tls_a_certificate_and_a_token(start, tls, daemon):
    library = Path(daemon.json("targets")["toolchains"][0]["library"])
    guarded = start(*tls, "--tls-client-ca", "ca.pem", "--token-file", write("tokens", TOKENS))
    flags = ["--tls-ca", "ca.pem", "--tls-client-cert", "user.pem", "--tls-client-key", "user.key"]
    guarded.result(
        write("k.cu", EMPTY_KERNEL), *flags, "--token-file", write("mine", "user-secret\n")
    )
    assert "UNAUTHENTICATED" in guarded.cli("stats", *flags, status=3).stderr
    guarded.cli("stats", *flags[2:], "--tls-ca", "other.pem", "--token-file", "mine", status=3)

    files = {"tls_ca": "ca.pem", "tls_client_cert": "user.pem", "tls_client_key": "user.key"}
    assert kiln.Client(guarded.address, token="user-secret", **files).stats().compiles == 1

    cases = write("cases.json", '[{"source": "", "options": []}]')
    program = [sys.executable, ROOT / "tests/direct_nvrtc.py", library.name, cases]
    env = {f"KILN_{name.upper()}": path for name, path in files.items()} | {
        "KILN_TOKEN": "user-secret"
    }
    printed = guarded.cli(
        "run", "--summary", "--nvrtc", library, "--", *program, env=env | GUEST_ENV
    ).stderr
    assert "1 compiles, 0 hits, 0 fall-backs" in printed


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "192.0.2.1:0", "127.example.invalid:0"])
def test_listening_beyond_loopback_needs_authentication_or_a_flag(address):
    # The missing NVRTC stops the daemon before it listens, whatever it makes of the address.
    command = [BUILD / "bin/kilnd", "--nvrtc", "missing", "--listen", address, "--allow-plaintext"]
    assert "--allow-unauthenticated" in run(*command, status=2).stderr
    assert "no NVRTC at" in run(*command, "--allow-unauthenticated", status=1).stderr


@pytest.mark.parametrize(
    ("text", "words"), [("# nobody\n", "no token"), ("ok\nsecret root\n", "tokens:2")]
)
def test_a_bad_token_file_stops_the_daemon(text, words):
    printed = run(
        BUILD / "bin/kilnd", *LOOPBACK, "--token-file", write("tokens", text), status=1
    ).stderr
    assert words in printed and "secret" not in printed
