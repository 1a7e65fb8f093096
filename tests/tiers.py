"""The three shared tiers behind one face, for the tests that all of them must pass."""

import os
import re
import secrets
import signal
import subprocess
import time

from harness import suspend
from s3_server import KEY, Proxy, error


def is_history(name):
    """Whether a stored name holds the id of a history entry, which has a mark in bytes 10 to 15."""
    found = re.search("[0-9a-f]{32}", str(name))
    return bool(found) and bytes.fromhex(found[0][20:32]).lower() == b"fields"


class Tier:
    def names(self, chunks=False, history=False):
        """The names of the entries, or else of the chunks or of the history entries."""
        return [name for name in self.all_names(chunks) if is_history(name) == history]


class FolderTier(Tier):
    def __init__(self, folder):
        self.root = folder / "shared tier"
        self.flags = ["--remote-cache", f"file://{folder}/shared%20tier"]
        (folder / "mounted").mkdir()
        self.come_back()

    def all_names(self, chunks):
        pattern = "v1/chunks/*/[!.]*" if chunks else "v1/???/[!.]*"
        return sorted(self.root.glob(pattern))

    def read(self, name):
        return name.read_bytes()

    def write(self, name, data):
        name.write_bytes(data)

    def remove(self, name):
        name.unlink()

    def _point_at(self, name):
        link = self.root.with_suffix(".new")
        link.symlink_to(name)
        link.replace(self.root)

    def go_down(self):
        self._point_at(os.devnull)

    def come_back(self):
        self._point_at("mounted")

    def close(self):
        pass


class RedisTier(Tier):
    def __init__(self, redis):
        self.redis = redis
        self.flags = ["--remote-cache", redis.url]

    def all_names(self, chunks):
        if chunks:
            return [(key,) for key in sorted(self.redis.call("KEYS", "kiln:1:chunk:*"))]
        script = """local found = {}
          for _, key in ipairs(redis.call('KEYS', 'kiln:1:entries:*')) do
            for _, id in ipairs(redis.call('HKEYS', key)) do table.insert(found, key..','..id) end
          end return found"""
        return sorted(tuple(each.split(",")) for each in self.redis.call("EVAL", script, 0))

    def _call(self, command, name, *flags, data=None):
        words = ["redis-cli", "-p", str(self.redis.port), *flags, "H" * (len(name) - 1) + command]
        return subprocess.run([*words, *name], input=data, capture_output=True, check=True).stdout

    def read(self, name):
        return self._call("GET", name, "--raw")[:-1]

    def write(self, name, data):
        self._call("SET", name, "-x", data=data)

    def remove(self, name):
        self._call("DEL", name)

    def go_down(self):
        suspend(self.redis.process.pid)

    def come_back(self):
        self.redis.process.send_signal(signal.SIGCONT)

    def close(self):
        self.come_back()


class S3Tier(Tier):
    def __init__(self, s3, monkeypatch):
        self.s3, self.proxy = s3, Proxy(s3.port)
        self.prefix = f"a team/{secrets.token_hex(4)}"
        self.url = f"s3://kiln/{self.prefix}"
        self.flags = ["--remote-cache", self.url, "--remote-endpoint", self.proxy.endpoint]
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        files = {"AWS_CONFIG_FILE": "config", "AWS_SHARED_CREDENTIALS_FILE": "credentials"}
        for name, value in {**KEY, **files}.items():
            monkeypatch.setenv(name, value)
        self.read, self.write, self.remove = s3.get, s3.put, s3.delete
        self.close, self.come_back = self.proxy.close, self.proxy.behave

    def all_names(self, chunks):
        return self.s3.keys(f"{self.prefix}/v1/{'chunks' if chunks else 'entries'}/")

    def go_down(self):
        self.proxy.meddle = lambda request, forward: time.sleep(2) or error(500, "InternalError")
