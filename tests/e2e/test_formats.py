"""What release 1.0 stored must open in every later one."""

import json
import shutil

import pytest
from harness import DATA, Release, code_of, origin_of, proto, value_of, write

SAMPLES = DATA / "format-1"
(ENTRY,) = (SAMPLES / "shared").glob("v1/*/*")
# What release 1.0 stored for the requests of `ask`, with NVRTC 13.0.88 and 13.5.79.
STORED = SAMPLES / "requests"
USE = "__constant__ int value = VALUE;\n"
HEADERS = [{"name": "m.h", "text": "#define VALUE 3"}]


def ask(daemon):
    """The origin of each answer."""
    line_info = {"options": ["-arch=sm_80", "-lineinfo", "-DVALUE=4"], "working_directory": "/src"}
    results = [
        daemon.compile(USE, program={"options": ["-DVALUE=1", "-O3"]}),
        daemon.compile(USE, program={"options": ["-arch=sm_80", "-DVALUE=2"]}, strict=True),
        daemon.compile('#include "m.h"\n' + USE, program={"headers": HEADERS}),
        daemon.compile(USE, program=line_info, strict=True),
    ]
    assert [value_of(result) for result in results] == [1, 2, 3, 4]
    failed = daemon.compile("oops")
    assert code_of(failed) == "COMPILE_FAILED"
    write("inc/a.h", "#define VALUE 5")
    on_disk = daemon.result(write("k.cu", '#include "a.h"\n' + USE), "-Iinc")
    assert on_disk["artifact"]["constants"]["value"] == "5"
    return {*map(origin_of, [*results, failed]), on_disk["origin"]}


@pytest.fixture(params=["database", "export", "folder", "redis"])
def stored(request, folder):
    """The flags that give a daemon release 1.0's entries."""
    shutil.copytree(STORED, "stored", copy_function=shutil.copy)
    if request.param == "redis":
        redis = request.getfixturevalue("redis")
        for key, entries in json.loads((STORED / "redis.json").read_text()).items():
            for name, value in entries.items():
                redis.set_field(key, name, bytes.fromhex(value))
        return "--remote-cache", redis.url
    return {
        "database": ("--cache", "stored/cache.db"),
        "export": ("--read-only-cache", "stored/export.kiln"),
        "folder": ("--remote-cache", f"file://{folder}/stored/shared"),
    }[request.param]


def test_what_release_1_made_with_a_later_nvrtc_opens_but_answers_no_request(start, stored):
    daemon = start(*stored, "--nvrtc", Release("current").library)
    ids = [path.name for path in STORED.glob("shared/v1/*/*")]
    fetched = [daemon.stub.GetArtifact(proto().GetArtifactRequest(id=each)) for each in ids]
    assert sum(each.artifact.cuda_version == 13050 for each in fetched) == 5
    assert ask(daemon) == {"COMPILED"}


def test_the_entries_of_release_1_answer_no_request_and_are_replaced(start, stored):
    daemon = start(*stored, "--nvrtc", Release("13.0").library)
    assert ask(daemon) == {"COMPILED"}
    daemon.restart()
    assert ask(daemon) == {"DISK"}


@pytest.mark.parametrize("flag", ["--cache", "--read-only-cache", "--remote-cache"])
def test_a_database_an_export_and_a_shared_folder_give_their_entry(start, folder, flag):
    shutil.copytree(SAMPLES, "samples", copy_function=shutil.copy)
    place = f"file://{folder}/samples/shared" if flag == "--remote-cache" else "samples/export.kiln"
    fetched = start(flag, place).stub.GetArtifact(proto().GetArtifactRequest(id=ENTRY.name))
    assert fetched.artifact.constants["value"] == 1


def test_an_export_imports(start):
    assert start().json("cache", "import", SAMPLES / "export.kiln")["entries"] == "1"


def test_a_recording_warms(start):
    daemon = start("--nvrtc", Release("13.0").library)
    assert daemon.json("warm", SAMPLES / "recording")["compiled"] == 1
