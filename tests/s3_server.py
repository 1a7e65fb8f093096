"""A real S3 server on loopback, and a proxy that makes it misbehave."""

import contextlib
import http.client
import http.server
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from harness import wait_until
from ports import ReservedPort

KEY = {"AWS_ACCESS_KEY_ID": "writer", "AWS_SECRET_ACCESS_KEY": "writer-secret/+"}
IDENTITIES = {"writer": ["Admin"], "second": ["Admin"], "reader": ["Read", "List"]}
KEPT_HEADERS = ("Last-Modified", "x-amz-version-id")


class S3:
    """SeaweedFS, with the bucket `kiln`. Each identity's secret is its name and "-secret/+"."""

    def __init__(self, program, wait=True):
        self.folder = Path(tempfile.mkdtemp(prefix="kiln-s3-"))
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": name, "secretKey": f"{name}-secret/+"}],
                "actions": actions,
            }
            for name, actions in IDENTITIES.items()
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self._reserved = {name: ReservedPort() for name in names}
        ports = {name: port.number for name, port in self._reserved.items()}
        self.port = ports["s3.port"]
        self.endpoint = f"http://127.0.0.1:{self.port}"
        command = [program, "server", "-s3", "-dir=.", "-s3.config=s3.json", "-s3.port.iceberg=0"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0"]
        command += ["-s3.domainName=localhost"]
        command += ["-master.raftHashicorp", *(f"-{name}={port}" for name, port in ports.items())]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        self.client = self.client_at(self.endpoint)
        wait_until(self._is_ready, 120)

    def client_at(self, endpoint):
        import boto3

        key = {name.lower(): value for name, value in KEY.items()}
        return boto3.client("s3", "us-east-1", endpoint_url=endpoint, **key)

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        with contextlib.suppress(self.client.exceptions.ClientError):
            self.client.create_bucket(Bucket="kiln")
        with contextlib.suppress(self.client.exceptions.ClientError):
            # A write may wait for volumes to be made, and not always the first.
            return [self.put(f"ready/{n}", os.urandom(5000)) for n in range(3)]

    def keys(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="kiln", Prefix=prefix)
        return [each["Key"] for page in pages for each in page.get("Contents", ())]

    def get(self, key):
        return self.client.get_object(Bucket="kiln", Key=key)["Body"].read()

    def put(self, key, data):
        return self.client.put_object(Bucket="kiln", Key=key, Body=data)

    def delete(self, key):
        self.client.delete_object(Bucket="kiln", Key=key)

    def close(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)


def weed():
    return os.environ.get("KILN_TEST_WEED") or shutil.which("weed")


def error(status, code, detail=""):
    return status, f"<Error><Code>{code}</Code><Message>{detail}</Message></Error>".encode()


class Proxy(http.server.ThreadingHTTPServer):
    """`meddle(request, forward)` gives each reply's status and body. It starts as `forward()`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port, tls=None):
        super().__init__(("127.0.0.1", 0), _Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.upstream, self.requests = port, []
        self.endpoint = f"{'https://localhost' if tls else 'http://127.0.0.1'}:{self.server_port}"
        self.behave()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def behave(self):
        self.meddle = lambda request, forward: forward()

    def handle_error(self, request, address):
        """A daemon that gives up or dies leaves a broken pipe."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Request(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.server.upstream, timeout=60)
        ) as upstream:
            upstream.request(self.command, self.path, self.body, dict(self.headers))
            reply = upstream.getresponse()
            self.kept_headers = {name: reply.getheader(name) for name in KEPT_HEADERS}
            return reply.status, reply.read()

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.kept_headers = {}
        self.server.requests.append((self.command, self.path, self.headers))
        status, body = self.server.meddle(self, self.forward)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        for name, value in self.kept_headers.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *arguments):
        pass


for _method in ("GET", "HEAD", "PUT", "POST", "DELETE", "CONNECT"):
    setattr(_Request, f"do_{_method}", _Request.answer)
