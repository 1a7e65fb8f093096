"""Where a shared tier's requests go, and what protects them on the way.

Nothing here leaves the machine. To Kiln, 0.0.0.0 is beyond loopback, though Linux connects it to
this machine. What is meant for AWS goes to a proxy of the test's own, which refuses it."""

import os
import shutil

import pytest
from certificates import issue
from harness import Daemon, numbered, origin_of, wait_until, write
from s3_server import KEY, Proxy, error

CREDENTIALS = b"<R><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey>"
WEB_IDENTITY = {"AWS_WEB_IDENTITY_TOKEN_FILE": "token", "AWS_ROLE_ARN": "arn:aws:iam::1:role/kiln"}


@pytest.fixture
def mock():
    """It stands for STS, for S3 and for the proxy to AWS."""
    server = Proxy(None)
    server.forms = []

    def answer(request, forward):
        if request.command != "POST":
            return error(403, "AccessDenied")
        server.forms.append(request.body)
        return 200, CREDENTIALS + b"</Credentials></R>"

    server.meddle = answer
    yield server
    server.close()


@pytest.fixture
def launch(mock):
    """Starts a daemon without waiting for it. In its settings, PORT stands for the mock's port."""
    launched = []

    def launch_one(*flags, config="", **variables):
        def filled(text):
            return text.replace("PORT", str(mock.server_port))

        write("config", filled(config))
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
        }
        env |= {"AWS_CONFIG_FILE": "config", "AWS_SHARED_CREDENTIALS_FILE": "credentials"}
        env |= {"https_proxy": mock.endpoint} | {name: filled(v) for name, v in variables.items()}
        launched.append(Daemon(*map(filled, flags), env=env, wait=False))
        return launched[-1]

    yield launch_one
    for daemon in launched:
        daemon.kill()
        shutil.rmtree(daemon.folder)


def refusal_of(daemon):
    wait_until(lambda: daemon.process.poll() is not None or " ready " in daemon.log())
    assert daemon.process.poll() == 1, daemon.log()
    return daemon.log()


HERE = "http://127.0.0.1:PORT"
PROFILE = f"[default]\nendpoint_url = {HERE}/profile\n"
SERVICES = f"""services = ours
[services other]
sts =
  endpoint_url = {HERE}/other
[services ours]
endpoint_url = {HERE}/unused
s3 = ; the team's
  addressing_style = path
  endpoint_url = {HERE}/services-s3
"""
STS = f"sts =\n\tendpoint_url = {HERE}/services-sts\n"
IGNORE = "ignore_configured_endpoint_urls = true\n"


@pytest.mark.parametrize(
    ("config", "variables", "sts", "s3"),
    [
        ("[default]\n" + SERVICES + STS, {}, "/services-sts", "/services-s3/"),
        (PROFILE + SERVICES, {}, "/profile", "/services-s3/"),
        (
            PROFILE + SERVICES + STS,
            {"AWS_ENDPOINT_URL": f"{HERE}/all", "AWS_ENDPOINT_URL_S3": f"{HERE}/s3"},
            "/all",
            "/s3/",
        ),
        (
            f'[profile "ci"]\n{IGNORE}{SERVICES}{STS}',
            {"AWS_DEFAULT_PROFILE": "ci", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false"},
            "/services-sts",
            "/services-s3/",
        ),
        (PROFILE + IGNORE + SERVICES, {"AWS_ENDPOINT_URL": HERE}, "sts.us-east-1.", None),
    ],
    ids=["services", "profile", "variables", "not ignored", "ignored"],
)
def test_endpoints_are_looked_up_as_awss_tools_do(launch, mock, config, variables, sts, s3):
    write("token", "a-jwt\r\n".encode("utf-16"))
    daemon = launch("--remote-cache", "s3://kiln", config=config, **WEB_IDENTITY, **variables)
    wait_until(daemon.warnings)
    daemon.kill()
    paths = [path for _, path, _ in mock.requests]
    assert paths[0].startswith(sts)
    if s3:
        assert paths[1].startswith(s3) and mock.forms[0].endswith(b"WebIdentityToken=a-jwt")


S3 = ("--remote-cache", "s3://kiln", "--remote-endpoint")
CERTIFICATE = ("--remote-cert-file", "ca.pem")
IN_CLEAR = "--remote-allow-plaintext"


@pytest.mark.parametrize(
    ("flags", "settings", "said"),
    [
        (("--remote-cache", "redis://:a-secret@0.0.0.0:PORT"), {}, IN_CLEAR),
        ((*S3, "http://0.0.0.0:PORT"), KEY, IN_CLEAR),
        (S3[:2], {**KEY, "AWS_ENDPOINT_URL": "http://0.0.0.0:PORT"}, IN_CLEAR),
        ((*S3, HERE), {**WEB_IDENTITY, "AWS_ENDPOINT_URL_STS": "http://0.0.0.0:PORT"}, IN_CLEAR),
        ((*S3, HERE), {**WEB_IDENTITY, "AWS_ENDPOINT_URL_STS": "0.0.0.0:PORT"}, "https://HOST"),
        (S3[:2], {**KEY, "config": "[default]\nservices = typo"}, "[services typo]"),
        (("--remote-cache", "rediss://localhost:PORT", "--remote-ca", "absent"), {}, "absent"),
        (("--remote-cache", "rediss://localhost:PORT", "--remote-ca", "token"), {}, "no PEM"),
        ((*S3, "https://localhost:PORT"), {**KEY, "AWS_CA_BUNDLE": "absent"}, "AWS_CA_BUNDLE"),
        (("--remote-cache", "redis://localhost:PORT", "--remote-ca", "ca.pem"), {}, "no TLS"),
        ((*S3, HERE, "--remote-ca", "ca.pem"), KEY, "no TLS"),
        (("--remote-cache", "redis://localhost:PORT", *CERTIFICATE), {}, "only for a rediss://"),
        (("--remote-cache", "rediss://localhost:PORT", *CERTIFICATE), {}, "no PEM private key"),
    ],
)
def test_an_unsafe_connection_stops_the_daemon_first(launch, mock, flags, settings, said):
    issue("ca")
    write("token", "a-secret")
    log = refusal_of(launch(*flags, **settings))
    assert said in log and "a-secret" not in log and mock.requests == []


def test_plaintext_can_be_allowed_and_loopback_goes_through_no_proxy(launch, mock):
    launch(*S3, "http://0.0.0.0:PORT/allowed", **KEY, KILN_REMOTE_ALLOW_PLAINTEXT="1")
    launch(*S3, f"{HERE}/direct", **KEY, http_proxy=HERE)
    # A request to a proxy would name the whole URL.
    wait_until(lambda: len({path[:7] for _, path, _ in mock.requests}) == 2, 20)
    assert {path[:7] for _, path, _ in mock.requests} == {"/allowe", "/direct"}


def test_a_password_file_is_read_as_people_save_it(start, start_redis):
    redis = start_redis("--requirepass", "two #words")
    saved = ["two #words\r\n".encode("utf-8-sig"), "# Redis\r\ntwo #words\r\n".encode("utf-16")]
    for data, origin in zip(saved, ["COMPILED", "REMOTE"], strict=True):
        daemon = start("--remote-cache", redis.url, "--remote-password-file", write("word", data))
        assert (origin_of(daemon.compile(numbered(1))), daemon.warnings()) == (origin, [])
        daemon.stop()
