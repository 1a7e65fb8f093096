"""What only the S3 tier has: credentials, signatures, versions, pages and throttling."""

import contextlib
import itertools
import json
import os
import re
import ssl
import time
from collections import defaultdict
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from certificates import issue
from harness import BUILD, numbered, origin_of, run, value_of, wait_until, write
from s3_server import KEY, Proxy, error
from tiers import is_history


def profile(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key={name}-secret/+\n"


def in_seconds(seconds):
    return datetime.fromtimestamp(int(time.time()) + seconds, UTC).isoformat()


def signers(bucket):
    signatures = [headers.get("Authorization", "") for _, _, headers in bucket.proxy.requests]
    return [found[1] for text in signatures if (found := re.search(r"Credential=(\w+)/", text))]


def stores(daemon, bucket, number=1):
    before = len(bucket.names())
    daemon.compile(numbered(number))
    wait_until(lambda: daemon.stats().pending_uploads == 0 or daemon.warnings())
    assert "secret/" not in daemon.log()
    return len(bucket.names()) > before


@pytest.fixture
def no_variables(bucket, monkeypatch):
    for name in KEY:
        monkeypatch.delenv(name)


def test_the_endpoint_and_region_may_come_from_awss_variables(start, bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", bucket.proxy.endpoint + "/")
    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    daemon = start("--remote-cache", bucket.url + "/")
    assert stores(daemon, bucket)
    assert "/eu-west-3/s3/" in bucket.proxy.requests[-1][2]["Authorization"]
    for pid in daemon.workers():
        assert b"AWS_" not in Path(f"/proc/{pid}/environ").read_bytes()


def test_the_shared_files_are_read_as_people_save_them(start, bucket, no_variables, monkeypatch):
    text = f"[default]\n{profile('nobody')}\n; ours\n[ci]  # keys\n{profile('second')}"
    write("credentials", "\ufeff" + text.replace("\n", "\r\n"))
    nested = "s3 =\n  endpoint_url = http://127.0.0.1:1\n"
    write("config", f"[profile  ci]\nendpoint_url = {bucket.proxy.endpoint}\n{nested}")
    monkeypatch.setenv("AWS_PROFILE", "ci")
    assert stores(start("--remote-cache", bucket.url), bucket)
    assert set(signers(bucket)) == {"second"}


def test_a_credential_process_is_run_again_before_its_keys_expire(start, bucket, no_variables):
    def offer(name):
        keys = {"AccessKeyId": name, "SecretAccessKey": f"{name}-secret/+"}
        write("next", json.dumps({"Version": 1, **keys, "Expiration": in_seconds(4)}))
        os.replace("next", "my keys.json")

    offer("writer")
    write("config", f'[default]\ncredential_process = cat "{Path.cwd()}/my keys.json"\n')
    daemon = start(*bucket.flags)
    assert stores(daemon, bucket)
    offer("second")
    numbers = itertools.count(2)
    wait_until(lambda: stores(daemon, bucket, next(numbers)) and signers(bucket)[-1] == "second")
    assert daemon.warnings() == []


def test_a_web_identity_token_is_exchanged_and_read_again(start, bucket, no_variables, monkeypatch):
    forms = []

    def sts(request, forward):
        if request.command != "POST":
            # SeaweedFS would look for a session of its own.
            return 200, b"<ListBucketResult/>"
        forms.append(parse_qs(request.body.decode()))
        keys = "<AccessKeyId>role</AccessKeyId><SecretAccessKey>role-secret/+</SecretAccessKey>"
        rest = f"<SessionToken>t{len(forms)}</SessionToken><Expiration>{in_seconds(3)}</Expiration>"
        return 200, f"<R><Result><Credentials>{keys}{rest}</Credentials></Result></R>".encode()

    bucket.proxy.meddle = sts
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", bucket.proxy.endpoint)
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/kiln")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(write("token", "first+jwt\n")))
    daemon = start(*bucket.flags)
    write("token", "second+jwt")
    wait_until(lambda: forms[-1]["WebIdentityToken"] == ["second+jwt"])
    assert forms[0]["WebIdentityToken"] == ["first+jwt"]
    assert forms[0]["RoleArn"] == ["arn:aws:iam::1:role/kiln"]
    daemon.compile(numbered(1))
    headers = [each[2] for each in bucket.proxy.requests if each[0] == "GET"][-1]
    assert headers["x-amz-security-token"] != "t1"
    assert "x-amz-security-token" in headers["Authorization"]
    assert "jwt" not in daemon.log() and daemon.warnings() == []


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("", "no AWS credentials"),
        (profile("writer").replace("writer-secret", "wrong-secret"), "403 SignatureDoesNotMatch"),
        (profile("nobody"), "403 InvalidAccessKeyId"),
        ("aws_access_key_id = writer", "lack the access key or its secret"),
        ("credential_process = echo a-secret/; echo a-secret/ >&2; exit 3", "exit status 3"),
        ("credential_process = echo a-secret/", "printed no JSON"),
        ("role_arn = arn:x\nsource_profile = other", "assumes a role"),
    ],
)
def test_bad_credentials_are_named_and_mended_with_no_restart(
    start, bucket, no_variables, config, said
):
    write("config", f"[default]\n{config}")
    daemon = start(*bucket.flags)
    assert not stores(daemon, bucket)
    assert len(daemon.warnings()) == 1 and said in daemon.warnings()[0]
    if said in ("no AWS credentials", "403 InvalidAccessKeyId"):
        write("config", f"[default]\n{profile('writer')}")
        wait_until(bucket.names)


def test_a_replica_that_may_only_read_hits_and_repeats_no_write(start, bucket, monkeypatch):
    assert stores(start(*bucket.flags), bucket)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "reader-secret/+")
    reader = start(*bucket.flags)
    assert not stores(reader, bucket, 2)
    wait_until(lambda: reader.stats().pending_uploads == 0, 10)
    bucket.proxy.requests.clear()
    assert origin_of(reader.compile(numbered(1))) == "REMOTE"
    assert origin_of(reader.compile(numbered(2))) == "MEMORY"
    # Each of the two daemons asks for new prunes once a second.
    wait_until(lambda: sum("last-prune" in each[1] for each in bucket.proxy.requests) > 4)
    assert {method for method, _, _ in bucket.proxy.requests} == {"GET"}
    (warning,) = reader.warnings()
    assert "does not let this replica write" in warning and "PUT got 403 AccessDenied" in warning


def test_the_bucket_goes_in_the_host_name_if_the_profile_says_so(start, bucket):
    def refuse_paths(request, forward):
        is_hosted = request.headers["Host"].startswith("kiln.localhost:")
        return forward() if is_hosted else error(400, "PathStyleRequestNotAllowed")

    bucket.proxy.meddle = refuse_paths
    endpoint = f"http://localhost:{bucket.proxy.server_port}"
    flags = ("--remote-cache", bucket.url, "--remote-endpoint", endpoint)
    assert "s3.addressing_style virtual" in start(*flags).warnings()[0]
    write("config", "[default]\ns3 =\n  addressing_style = virtual\n")
    assert stores(start(*flags), bucket)
    assert origin_of(start(*flags).compile(numbered(1))) == "REMOTE"


class VersionedBucket:
    def __init__(self, bucket):
        self.client, self.prefix = bucket.s3.client, f"{bucket.prefix}/v1/entries/"
        with contextlib.suppress(self.client.exceptions.ClientError):
            self.client.create_bucket(Bucket="versioned")
        enabled = {"Status": "Enabled"}
        self.client.put_bucket_versioning(Bucket="versioned", VersioningConfiguration=enabled)
        # A bucket's first write waits for its volumes.
        self.client.put_object(Bucket="versioned", Key="ready", Body=os.urandom(5000))
        url = f"s3://versioned/{bucket.prefix}"
        self.flags = ("--remote-cache", url, "--remote-endpoint", bucket.proxy.endpoint)

    def versions(self):
        listed = self.client.list_object_versions(Bucket="versioned", Prefix=self.prefix)
        found = listed.get("Versions", []) + listed.get("DeleteMarkers", [])
        return [each["VersionId"] for each in found if not is_history(each["Key"])]


@pytest.mark.parametrize("may_delete_versions", [True, False])
def test_rewrites_do_not_pile_up_in_a_versioned_bucket(start, bucket, may_delete_versions):
    def two_days_later(request, forward):
        if "versionId" in request.path and not may_delete_versions:
            return error(403, "AccessDenied")
        reply = forward()
        request.kept_headers["Last-Modified"] = formatdate(time.time() - 2 * 86400, usegmt=True)
        return reply

    def count(method):
        paths = [path for each, path, _ in bucket.proxy.requests if each == method]
        return sum(path.endswith(entry) for path in paths)

    versioned = VersionedBucket(bucket)
    bucket.proxy.meddle = two_days_later
    daemon = start(*versioned.flags)
    entry = daemon.compile(numbered(1)).artifact.id
    daemon.wait_for_uploads()
    for day in (1, 2):
        daemon.restart()
        assert origin_of(daemon.compile(numbered(1))) == "DISK"
        wait_until(lambda day=day: count("HEAD") == day)
        wait_until(lambda day=day: count("PUT") == day + 1 or daemon.warnings())
    if may_delete_versions:
        wait_until(lambda: len(versioned.versions()) == 1, 10)
        assert origin_of(start(*versioned.flags).compile(numbered(1))) == "REMOTE"
        daemon.cli("cache", "prune", "--id", entry)
        assert versioned.versions() == daemon.warnings() == []
    else:
        daemon.stop()
        assert len(versioned.versions()) == 2
        assert "s3:DeleteObjectVersion" in daemon.warnings()[0]


def test_a_full_bucket_is_still_read(start, bucket):
    assert stores(start(*bucket.flags), bucket)
    full = error(507, "StorageFull")
    bucket.proxy.meddle = lambda request, forward: full if request.command == "PUT" else forward()
    daemon = start(*bucket.flags)
    assert not stores(daemon, bucket, 2)
    assert origin_of(daemon.compile(numbered(1))) == "REMOTE"
    assert len(daemon.warnings()) == 1 and "refused a command" in daemon.warnings()[0]
    daemon.stop()
    assert "did not reach the shared tier count=1" in daemon.log()


def test_throttling_and_passing_errors_are_retried(start, bucket):
    replies = [error(503, "SlowDown"), error(500, "InternalError"), None]
    turns = defaultdict(lambda: itertools.cycle(replies))

    def throttle(request, forward):
        # Background work asks at the same time, and for the records even from several threads.
        return ("records" not in request.path and next(turns[request.path])) or forward()

    bucket.proxy.meddle = throttle
    daemons = [start(*bucket.flags, "--remote-timeout", "20s", "--remote-lease", "60s")]
    assert stores(daemons[0], bucket)
    daemons[0].stop()
    daemons.append(start(*bucket.flags, "--remote-timeout", "20s"))
    assert origin_of(daemons[1].compile(numbered(1))) == "REMOTE"
    assert daemons[0].warnings() == []


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(503, "SlowDown"), "503 SlowDown"),
        (error(404, "NoSuchBucket"), "404 NoSuchBucket"),
        (error(301, "PermanentRedirect"), "may not be in us-east-1"),
        (error(400, "ExpiredToken", "a-secret/"), "400 ExpiredToken"),
        ((200, b"<html>Sign in"), "is not S3's"),
    ],
)
def test_a_lasting_error_costs_one_warning_and_no_request(start, bucket, reply, said):
    bucket.proxy.meddle = lambda request, forward: reply
    daemon = start(*bucket.flags)
    assert [value_of(daemon.compile(numbered(n))) for n in range(3)] == [0, 1, 2]
    assert len(daemon.warnings()) == 1 and said in daemon.log() and "secret/" not in daemon.log()


def test_the_size_cap_is_kept_over_several_pages_and_spares_other_objects(start, bucket):
    for number in range(1100):
        name = f"{bucket.prefix}/v1/entries/{0:032x}/{number:064x}"
        bucket.write(name, b"KILN\x01".ljust(1024))
    bucket.write(f"{bucket.prefix}/v1/entries/notes.txt", b"x")
    start(*bucket.flags, "--remote-size", "1000K")
    wait_until(lambda: len(bucket.names()) == 1001)
    assert any("continuation-token" in path for _, path, _ in bucket.proxy.requests)
    assert bucket.names()[-1].endswith("notes.txt")


def test_tls_is_verified(start, bucket):
    for name, *signer in (("ca",), ("other",), ("server", "ca")):
        issue(name, *signer)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    proxy = Proxy(bucket.s3.port, context)
    flags = ("--remote-cache", bucket.url, "--remote-endpoint", proxy.endpoint, "--remote-ca")
    assert not stores(start(*flags, "other.pem"), bucket)
    assert stores(start(*flags, "ca.pem"), bucket)
    proxy.close()


@pytest.mark.parametrize(
    ("url", "endpoint", "said"),
    [
        ("s3://", "http://127.0.0.1:1", "s3://BUCKET"),
        ("s3://key:a-secret/@kiln", "http://127.0.0.1:1", "s3://BUCKET"),
        ("s3://kiln?endpoint=x", "http://127.0.0.1:1", "--remote-endpoint"),
        ("s3://kiln", "127.0.0.1:1", "https://HOST"),
    ],
)
def test_a_malformed_address_is_refused_at_the_start(url, endpoint, said):
    flags = ("--remote-cache", url, "--remote-endpoint", endpoint, "--cache", "c.db")
    refused = run(BUILD / "bin/kilnd", *flags, status=1, timeout=30)
    assert said in refused.stderr and "secret/" not in refused.stderr
