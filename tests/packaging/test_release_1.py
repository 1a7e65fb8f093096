"""A daemon of release 1.0, built from Git, shares a file or a tier with this one."""

import pytest
from harness import BUILD, LARGE, ROOT, numbered, origin_of, proto, run, value_of, write
from link_inputs import KERNEL, operator

RELEASE_1 = "f23ac4f"


@pytest.fixture(scope="module")
def old_daemon():
    tree = BUILD / "release-1"
    if not tree.exists():
        tree.mkdir()
        run("git", "-C", ROOT, "archive", RELEASE_1, "-o", tree / "source.tar")
        run("tar", "-C", tree, "-xf", tree / "source.tar")
        flags = ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_FLAGS=-DNDEBUG"]
        run("cmake", "-S", tree, "-B", tree / "build", "-G", "Ninja", *flags)
    run("ninja", "-C", tree / "build", "kilnd", "kiln-worker", timeout=1800)
    return tree / "build/bin/kilnd"


@pytest.mark.parametrize("shared", ["file", "redis", "folder"])
def test_it_meets_no_damage_and_gives_no_wrong_binary(start, redis, folder, old_daemon, shared):
    flags = {
        "file": ("--cache", folder / "both.db"),
        "redis": ("--remote-cache", redis.url),
        "folder": ("--remote-cache", f"file://{folder}/shared"),
    }[shared]
    old, new = start(*flags, program=old_daemon), start(*flags)
    assert old.stats().version.startswith("1.0")
    link = [
        "link",
        write("k.cu", KERNEL),
        write("op.cu", operator(2)),
        "-t",
        "sm_80",
        "--emit=fatbin",
    ]
    linked = new.json(*link)
    large = new.compile(LARGE).artifact
    new.compile(numbered(1))
    new.wait_for_uploads()

    small = old.compile(numbered(1))
    assert value_of(small) == 1 and origin_of(small) != "COMPILED"
    for made in (
        large.id,
        linked["results"][0]["artifact"]["id"],
        linked["fatbin"]["artifact"]["id"],
    ):
        fetched = old.stub.GetArtifact(proto().GetArtifactRequest(id=made))
        assert fetched.error.code == proto().NOT_CACHED
    assert old.compile(LARGE).artifact.binary == large.binary
    assert old.json("cache", "verify")["damaged"] == "0"
    assert (old.stats().damaged_entries, old.warnings()) == (0, [])

    old.compile(numbered(2))
    later = start(*flags)
    assert (
        later.stub.GetArtifact(proto().GetArtifactRequest(id=large.id)).artifact.binary
        == large.binary
    )
    later.json(*link, "--cache-only")
    assert origin_of(later.compile(numbered(2))) == "COMPILED"
