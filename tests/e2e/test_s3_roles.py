"""S3's credentials from a container's endpoint and from an instance's role.

One mock on loopback stands for S3 and for both services, and every daemon is pointed at it.
tests/unit/s3_test.cc has the rules about other hosts."""

import json
import os
import re
import time
from datetime import UTC, datetime

import pytest
from harness import BUILD, run, wait_until, write
from s3_server import KEY, Proxy

ROLES = "/latest/meta-data/iam/security-credentials/"


class Cloud(Proxy):
    """Each key that it issues has a new id and lasts `lifetime` seconds."""

    def __init__(self):
        super().__init__(None)
        self.lifetime, self.issued, self.signed, self.asked = 3, 0, [], []
        self.meddle = lambda request, forward: self.reply_to(request)
        self.flags = ("--remote-cache", "s3://kiln", "--remote-endpoint", self.endpoint)

    def issue(self):
        name = f"key{self.issued}"
        self.issued += 1
        expiry = datetime.fromtimestamp(time.time() + self.lifetime, UTC).strftime("%FT%TZ")
        key = {"AccessKeyId": name, "SecretAccessKey": "a-secret", "Token": f"{name}-secret"}
        return 200, json.dumps({**key, "Expiration": expiry}).encode()

    def reply_to(self, request):
        headers = request.headers
        if request.path.startswith("/kiln/"):
            name = re.search(r"Credential=(\w+)/", headers["Authorization"])[1]
            self.signed.append((name, headers["x-amz-security-token"]))
            return (200, b"<ListBucketResult/>") if "?" in request.path else (404, b"")
        self.asked.append((request.command, request.path, headers["Authorization"]))
        if request.path == "/v1/credentials?id=1":
            return self.issue()
        if (request.command, request.path) == ("PUT", "/latest/api/token"):
            has_ttl = headers["x-aws-ec2-metadata-token-ttl-seconds"]
            return (200, b"session-secret") if has_ttl else (400, b"")
        if headers["x-aws-ec2-metadata-token"] != "session-secret":
            return 401, b"a-secret"
        if request.path == ROLES:
            return 200, b"kiln+role\n"
        return self.issue() if request.path == f"{ROLES}kiln+role" else (404, b"")


@pytest.fixture
def cloud(monkeypatch):
    server = Cloud()
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.endpoint + "/")
    yield server
    server.close()


@pytest.fixture
def container(cloud, monkeypatch):
    url = f"{cloud.endpoint}/v1/credentials?id=1"
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", url)
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "variable-secret")


def test_a_pod_identity_token_is_read_again_for_each_new_key(start, cloud, container, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(write("t", "first-secret\n")))
    daemon = start(*cloud.flags, "--remote-instance-role")
    assert daemon.warnings() == []
    os.replace(write("next", "second-secret"), "t")
    wait_until(lambda: cloud.asked[-1][2] == "second-secret" and cloud.signed[-1][0] != "key0")
    assert cloud.asked[0] == ("GET", "/v1/credentials?id=1", "first-secret")
    assert all(token == f"{name}-secret" for name, token in cloud.signed)
    assert daemon.warnings() == [] and "secret" not in daemon.log()


def test_an_instances_role_is_used_only_on_request_and_is_renewed(start, cloud):
    assert "--remote-instance-role" in start(*cloud.flags).warnings()[0]
    disabled = {**os.environ, "AWS_EC2_METADATA_DISABLED": "True"}
    (warning,) = start(*cloud.flags, "--remote-instance-role", env=disabled).warnings()
    assert "AWS_EC2_METADATA_DISABLED" in warning and cloud.asked == []

    daemon = start(*cloud.flags, "--remote-instance-role")
    assert cloud.signed[0] == ("key0", "key0-secret")
    wait_until(lambda: cloud.signed[-1][0] != "key0")
    assert daemon.warnings() == [] and "secret" not in daemon.log()


def test_the_expired_key_that_an_instance_gives_in_an_outage_is_used(start, cloud):
    cloud.lifetime = -60
    start(*cloud.flags, "--remote-instance-role")
    assert len(cloud.signed) > 1 and cloud.issued == 1


def test_keys_that_the_user_gave_come_first(start, cloud, container):
    start(*cloud.flags, "--remote-instance-role", env={**os.environ, **KEY})
    assert cloud.signed[0] == ("writer", None) and cloud.asked == []


@pytest.mark.parametrize(
    ("reply", "said"), [((401, b"a-secret"), "answered 401"), ((200, b"a-secret"), "gave no JSON")]
)
def test_a_failing_endpoint_is_named_and_asked_again(start, cloud, container, reply, said):
    working, cloud.meddle = cloud.meddle, lambda request, forward: reply
    daemon = start(*cloud.flags)
    assert f"the container's credential endpoint {said}" in daemon.warnings()[0]
    cloud.meddle = working
    wait_until(lambda: "is back" in daemon.log())
    assert cloud.asked[0][2] == "variable-secret" and "secret" not in daemon.log()


def test_a_malformed_endpoint_stops_the_daemon(cloud):
    url = cloud.endpoint.replace("//", "//me:a-secret@")
    env = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": url}
    said = run(BUILD / "bin/kilnd", *cloud.flags, env=env, status=1, timeout=30).stderr
    assert "FULL_URI must look like" in said and "secret" not in said and cloud.requests == []
