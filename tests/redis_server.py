"""A real Redis on loopback."""

import subprocess

from harness import run
from ports import ReservedPort


class Redis:
    def __init__(self, *flags):
        self._reserved = ReservedPort()
        self.port = self._reserved.number
        self.flags = [flag.replace("PORT", str(self.port)) for flag in flags]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([*command, *self.flags], stdout=subprocess.PIPE, text=True)
        assert any("Ready to accept" in line for line in self.process.stdout)

    def call(self, *words):
        return run("redis-cli", "-p", self.port, *words).stdout.split()

    def set_field(self, key, name, value):
        command = ["redis-cli", "-p", str(self.port), "-x", "HSET", key, name]
        subprocess.run(command, input=value, stdout=subprocess.DEVNULL, check=True)

    def kill(self):
        self.process.kill()
        self.process.communicate()
