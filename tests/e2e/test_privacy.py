"""A caller of a shared daemon learns nothing of another's source, names or binaries."""

import os
import queue
import shutil
from pathlib import Path

import grpc
import pytest
from harness import RELEASE, code_of, numbered, origin_of, proto, request, state_of, value_of, write

SOURCE = '#include "config.h"\n__constant__ int value = VALUE;\n'


@pytest.fixture
def shared(start):
    return start("--token-file", write("tokens", "owner\nother\nrules admin\n").absolute())


class Caller:
    """Has a token and a folder of its own, and keeps every path that the daemon asks about."""

    def __init__(self, daemon, token):
        self.daemon, self.folder = daemon, Path(token).absolute()
        self.metadata = [("authorization", f"Bearer {token}")]
        self.asked, self.state_of = [], state_of

    def call(self, method, message):
        return getattr(self.daemon.stub, method)(message, metadata=self.metadata, timeout=60)

    def request(self, source=SOURCE, **fields):
        return request(source, program={"name": str(self.folder / "k.cu")}, **fields)

    def with_files(self, **first):
        outbox = queue.SimpleQueue()
        outbox.put(proto().ClientMessage(**first))
        try:
            for message in self.call("WithFiles", iter(outbox.get, None)):
                if not message.HasField("files"):
                    return message
                query = message.files
                self.asked += [os.fsdecode(path) for path in query.paths]
                states = [self.state_of(path, query.want_content) for path in query.paths]
                outbox.put(proto().ClientMessage(files={"files": states}))
        finally:
            outbox.put(None)

    def compile(self, source=SOURCE):
        return self.with_files(compile=self.request(source)).compile.results[0]

    def explain(self, source=SOURCE):
        return self.with_files(explain=self.request(source)).explain.explanations[0]

    def can_fetch(self, artifact_id):
        fetched = self.call("GetArtifact", proto().GetArtifactRequest(id=artifact_id))
        checked = self.call("Validate", proto().ValidateRequest(artifact_id=artifact_id))
        assert fetched.HasField("artifact") == checked.HasField("artifact")
        return fetched.HasField("artifact")


@pytest.fixture
def owner(shared):
    write("owner/config.h", '#include "secret_model.h"\n')
    write("owner/secret_model.h", "#define VALUE 42\n")
    return Caller(shared, "owner")


@pytest.fixture
def other(shared):
    return Caller(shared, "other")


def test_an_artifact_is_shown_to_those_who_asked_for_it_and_to_admins(shared, owner, other):
    made = owner.compile(numbered(1)).artifact.id
    admin = Caller(shared, "rules")
    assert [caller.can_fetch(made) for caller in (owner, other, admin)] == [True, False, True]
    with pytest.raises(grpc.RpcError, match="admin role"):
        other.call("ListCache", proto().ListCacheRequest())
    assert admin.call("ListCache", proto().ListCacheRequest()).entries[0].id == made

    assert origin_of(other.compile(numbered(1))) == "MEMORY"
    assert other.can_fetch(made)
    shared.restart()
    assert owner.can_fetch(made)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_the_users_of_a_socket_with_no_tokens_are_told_apart(start):
    daemon = start("--socket-mode", "666")
    daemon.folder.chmod(0o711)
    asked = proto().GetArtifactRequest(id=daemon.compile(numbered(1)).artifact.id)
    assert proto().KilnStub(daemon.channel()).GetArtifact(asked).HasField("artifact")
    os.seteuid(65534)
    try:
        refused = proto().KilnStub(daemon.channel()).GetArtifact(asked)
    finally:
        os.seteuid(0)
    assert refused.error.code == proto().NOT_CACHED


def test_naming_the_digest_of_a_header_gives_neither_its_text_nor_its_binary(owner, other):
    assert value_of(owner.compile()) == 42

    def digest_alone(path, _want_content):
        return state_of(path.replace(b"/other/", b"/owner/"), False)

    other.state_of = digest_alone
    for attempt in (other.compile, other.explain, lambda: other.compile(SOURCE + "// new")):
        with pytest.raises(grpc.RpcError, match="content that is not its digest's"):
            attempt()

    paths = [os.fsencode(other.folder / name) for name in ("config.h", "secret_model.h")]
    offer = {"query": {"paths": paths}, "answer": {"files": [digest_alone(p, 0) for p in paths]}}
    offering = other.request(offered_files=offer)
    assert code_of(other.call("Compile", offering).results[0]) == "NOT_CACHED"

    # With the same files, it shares the owner's compile, and from then on digests are enough.
    shutil.copytree(owner.folder, other.folder)
    other.state_of = state_of
    assert origin_of(other.compile()) == "MEMORY"
    assert value_of(other.call("Compile", offering).results[0]) == 42


def test_the_daemon_never_names_the_headers_behind_one_that_a_caller_lacks(owner, other):
    owner.compile()
    write("other/config.h", "#define VALUE 1\n")
    explained = other.explain()
    assert [Path(path).name for path in explained.changed_files] == ["config.h"]
    assert value_of(other.compile()) == 1
    assert "secret" not in f"{other.asked} {explained}"

    write("owner/secret_model.h", "#define VALUE 43\n")
    assert value_of(owner.compile()) == 43


@pytest.mark.skipif(RELEASE.version < (12, 8), reason="NVRTC has PCHs since 12.8")
def test_a_precompiled_header_tells_nothing_of_the_sources_that_led_to_it(shared, owner, other):
    # Sources that start with no #include all have the same prefix, which is empty.
    owner.compile(f"__constant__ int first = 1;\n{SOURCE}")
    shared.wait_for_pch_builds()
    for number in range(2):
        assert value_of(other.compile(numbered(number))) == number
    assert not [path for path in other.asked if "config.h" in path or "secret" in path]
