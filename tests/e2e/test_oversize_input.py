"""A file that is far too large is refused, with the limit, before it fills the client's memory."""

import os
import resource
import subprocess
from pathlib import Path

import kiln
import pytest
from harness import SANITIZER, write

TARGET = ("-t", "sm_80")


def sparse(name, size=5 << 30):
    os.truncate(write(name, ""), size)
    return Path(name)


def little_memory():
    if not SANITIZER:
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (["compile", "huge.cu", *TARGET], 1, "--max-source-size"),
        (["compile", "/dev/zero", *TARGET], 1, "--max-source-size"),
        (["compile", "includes.cu", *TARGET], 1, "--max-header-size"),
        (["link", "huge.cubin", *TARGET], 1, "--max-message-size"),
        (["warm", "warm.toml"], 1, "--max-source-size"),
        (["warm", "huge.toml"], 2, "limit of 67,108,864 B"),
        (["stats", "--token-file", "/dev/zero"], 3, "limit of 67,108,864 B"),
        (["stats", "--server", "localhost:1", "--tls-ca", "/dev/zero"], 3, "limit of 16,777,216 B"),
    ],
)
def test_each_file_that_the_cli_reads_whole_has_a_limit(daemon, command, status, words):
    for suffix in ("cu", "cubin", "h", "toml"):
        sparse(f"huge.{suffix}")
    write("includes.cu", '#include "huge.h"\n')
    write("warm.toml", 'targets = ["sm_80"]\n[[kernel]]\nsource = "huge.cu"\n')
    assert words in daemon.cli(*command, status=status, preexec_fn=little_memory).stderr


def test_an_endless_pipe_is_refused_at_the_limit_that_the_variable_sets(daemon):
    with subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE) as endless:
        settings = {"stdin": endless.stdout, "preexec_fn": little_memory, "status": 1}
        refused = daemon.cli(
            "compile", "-", *TARGET, env={"KILN_MAX_SOURCE_SIZE": "65M"}, **settings
        )
    assert "standard input is larger than 68,157,440 B" in refused.stderr


def test_python_has_the_same_limits(daemon, monkeypatch):
    def limit_of(call, *arguments):
        with pytest.raises(kiln.KernelError, match="LIMIT_EXCEEDED") as refused:
            call(*arguments)
        return refused.value.limit

    source = sparse("large.cu", 65 << 20)
    assert limit_of(kiln.Program.from_file, source) == 64 << 20
    assert limit_of(kiln.Program.from_file, "/dev/zero") == 64 << 20
    with kiln.Client(daemon.address) as client:
        assert limit_of(client.link, [sparse("huge.cubin")], "sm_80") == 256 << 20
    monkeypatch.setenv("KILN_MAX_SOURCE_SIZE", "65M")
    assert len(kiln.Program.from_file(source).source) == 65 << 20
