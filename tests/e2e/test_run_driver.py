"""`kiln run` with a libcuda that keeps its compiles in files, as NVIDIA's does."""

from pathlib import Path

import pytest
from kiln_run import build_c, counts, kiln_run

DRIVER = """
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
const char padding[BUILD] = {1};
void load(const char* folder, const char* name) {
  char path[999], text[99] = "";
  mkdir(folder, 0700);
  sprintf(path, "%s/%s", folder, name);
  FILE* file = fopen(path, "rb");
  if (file) fgets(text, sizeof text, file), fclose(file);
  if (!strcmp(text, "whole")) { puts("found"); return; }
  for (char* c = path + strlen(folder) + 1; (c = strchr(c, '/')); *c++ = '/')
    *c = 0, mkdir(path, 0700);
  file = fopen(path, "wb");
  fputs("whole", file);
  if (getenv("RIVAL")) {
    // Another rank starts to write the same entry, after this one has written it.
    fflush(file);
    int rival = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (write(rival, "wh", 2) != 2) return;
  }
  fclose(file);
  puts("compiled");
}
"""
PROGRAM = """
#include <dlfcn.h>
int main(int count, char** words) {
  ((void (*)(char*, char*))dlsym(dlopen(words[1], RTLD_NOW), "load"))(words[2], words[3]);
}
"""


@pytest.fixture
def load():
    program = build_c("program", PROGRAM)

    def load_module(folder, name="3/f/0a1b2c3d4e5f67", library="libcuda.so.1", build=1, **settings):
        driver = build_c(library, DRIVER, "-shared", f"-DBUILD={build * 1000}")
        printed, said, tally = kiln_run(
            [*settings.get("prefix", ()), program, driver, folder, name],
            *settings.get("flags", ()),
            env=settings.get("env", {"CUDA_CACHE_PATH": f"{folder}/"}),
        )
        assert said == []
        return printed.strip(), counts(tally, "driver")

    return load_module


def test_a_missing_file_is_fetched_for_the_same_build_alone(load):
    assert load("a") == ("compiled", (1, 0, 0))
    assert load("a") == ("found", (0, 0, 0))
    assert load("b") == ("found", (0, 1, 0))
    Path("home/.nv").mkdir(parents=True)
    assert load("home/.nv/ComputeCache", env={}) == ("found", (0, 1, 0))
    assert load("c", name="3/f/0a1b2c3d4e5f68") == ("compiled", (1, 0, 0))
    assert load("d", build=2) == ("compiled", (1, 0, 0))


def test_a_hit_leaves_no_file_that_the_drivers_size_limit_would_miss(load):
    assert load("a") == ("compiled", (1, 0, 0))
    assert load("b") == load("b") == ("found", (0, 1, 0))
    assert list(Path("b").iterdir()) == []


def test_a_file_that_a_run_reads_again_saves_only_one_compile(load):
    twice = ["sh", "-c", '"$@" && "$@"', "sh"]
    assert load("a", prefix=twice) == ("compiled\nfound", (1, 0, 0))
    assert load("b", prefix=twice) == ("found\nfound", (0, 1, 0))


def test_half_a_file_of_another_rank_is_not_stored(load):
    assert load("a", env={"CUDA_CACHE_PATH": "a", "RIVAL": "1"}) == ("compiled", (1, 0, 0))
    assert load("b") == ("found", (0, 1, 0))


def test_no_other_file_is_touched(load):
    assert load("a") == ("compiled", (1, 0, 0))
    untouched = ("compiled", (0, 0, 0))
    assert load("b", library="libother.so") == untouched
    assert load("c", env={"CUDA_CACHE_PATH": "elsewhere"}) == untouched
    assert load("d", name="index") == untouched
    assert load("e", flags=["--tools", "nvrtc,nvcc"]) == untouched
