"""What release 1.0 stored must open in every later one."""

import shutil

import pytest
from harness import DATA, proto

SAMPLES = DATA / "format-1"
(ENTRY,) = (SAMPLES / "shared").glob("v1/*/*")


@pytest.mark.parametrize("flag", ["--cache", "--read-only-cache", "--remote-cache"])
def test_a_database_an_export_and_a_shared_folder_give_their_entry(start, folder, flag):
    shutil.copytree(SAMPLES, "samples", copy_function=shutil.copy)
    place = f"file://{folder}/samples/shared" if flag == "--remote-cache" else "samples/export.kiln"
    fetched = start(flag, place).stub.GetArtifact(proto().GetArtifactRequest(id=ENTRY.name))
    assert fetched.artifact.constants["value"] == 1


def test_an_export_imports(start):
    assert start().json("cache", "import", SAMPLES / "export.kiln")["entries"] == "1"


def test_a_recording_warms_or_names_the_build_that_it_needs(start):
    warmed = start().json("warm", SAMPLES / "recording", status=None)
    assert warmed.get("compiled") == 1 or warmed["error"]["code"] == "UNKNOWN_TOOLCHAIN"
