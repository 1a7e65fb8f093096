"""ExplainMiss: the daemon compares a compile with the nearest earlier one of its name."""

import contextlib
import hashlib
import os
import shutil
import sqlite3

import grpc
import pytest
from entry_calls import SMALL, find, store
from harness import EMPTY_KERNEL, RELEASE, Daemon, Release, numbered, proto, request, write

TRUST = "--trust-caller-entries"
NEVER_SEEN, EVICTED = ("NEVER_SEEN", []), ("EVICTED", [])
TOY = {"SOURCE k.toy": 1, "OPTION -DTILE": 1, "FILE a/tile.h": 1, "GPU target": 1, "DERIVED key": 1}
SOURCE = '#include "tile.h"\n#include "memory.h"\ntemplate <int> __global__ void k() {}\n'


def ask(daemon, token="writes", **fields):
    metadata = [("authorization", f"Bearer {token}")]
    return daemon.stub.ExplainMiss(proto().ExplainMissRequest(**fields), metadata=metadata)


def reason_in(response):
    return proto().Miss.Reason.Name(response.miss.reason), list(response.miss.changed)


def toy_key(inputs):
    return hashlib.sha256(repr(sorted(inputs.items())).encode()).digest()


def miss(daemon, changes=(), name="k", token="writes", stores=True, outputs=SMALL, **fields):
    """Compiles TOY with some inputs changed, added, or removed by None. Returns why it missed."""
    inputs = {label: value for label, value in {**TOY, **dict(changes)}.items() if value}
    key = toy_key({**inputs, "name": name})
    if stores:
        store(daemon, outputs, tool="toy", key=key, token=token)
    described = [
        {"kind": label.split()[0], "name": label.split()[1], "digest": b"%d" % value}
        for label, value in inputs.items()
    ]
    key = {"tool": "toy", "key": key}
    return reason_in(ask(daemon, token, key=key, name=name, fields=described, **fields))


def compile_id(daemon, source=SOURCE, target="sm_80", fields=(), **program):
    program = {
        "name": "attention.cu",
        "working_directory": os.getcwd(),
        "options": ["-Iinclude", "-DTILE=1"],
        "headers": [{"name": "memory.h", "text": "\n"}],
        **program,
    }
    result = daemon.compile_with_files(
        request(source, target, program, strict=True, **dict(fields))
    )
    return result.raw.entry_id


def nvrtc_miss(daemon, *arguments, **settings):
    return reason_in(ask(daemon, entry_id=compile_id(daemon, *arguments, **settings)))


def as_admin(daemon, *arguments):
    return daemon.json(*arguments, env={"KILN_TOKEN": "writes"})


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("tokens") / "tokens", "writes writer admin\nci writer\nreads\n"
    )


@pytest.fixture(scope="module")
def common(tokens):
    """For the tests that keep to names of their own."""
    with Daemon("--token-file", tokens) as daemon:
        yield daemon


@pytest.fixture
def fresh(start, tokens):
    return lambda *flags: start("--token-file", tokens, *flags)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"SOURCE k.toy": 2, "DERIVED key": 2}, ("SOURCE_CHANGED", ["k.toy"])),
        ({"DERIVED key": 2}, ("INPUT_CHANGED", ["key"])),
        ({"OPTION -DTILE": None}, ("OPTION_CHANGED", ["-DTILE"])),
        ({"VARIABLE CPATH": 1, "SOURCE k.toy": 2}, ("VARIABLE_CHANGED", ["CPATH", "k.toy"])),
        ({"GPU target": 2, "COMPILER toy": 1}, ("COMPILER_CHANGED", ["toy", "target"])),
        ({"COMPILER toy": 1, "FILE a/tile.h": 2}, ("COMPILER_CHANGED", ["toy"])),
        ({"FILE new.h": 1}, ("FILE_CHANGED", ["new.h"])),
        ({"SOURCE k.toy": 2, "FILE new.h": 1}, ("SOURCE_CHANGED", ["k.toy"])),
        ({"FILE a/tile.h": 2, "FILE new.h": 1}, ("FILE_CHANGED", ["a/tile.h"])),
        ({"FILE a/tile.h": None, "FILE b/tile.h": 2}, ("FILE_CHANGED", ["b/tile.h"])),
        ({"FILE a/tile.h": None, "FILE b/tile.h": 1}, ("PATH_CHANGED", ["b/tile.h"])),
    ],
)
def test_each_kind_of_change_is_named_and_what_follows_from_it_is_not(common, changes, expected):
    assert miss(common, name=repr(changes)) == NEVER_SEEN
    assert miss(common, changes, name=repr(changes)) == expected


def test_the_nearest_compile_wins_and_then_the_newest(common):
    for tile in range(1, 40):
        miss(common, {"OPTION -DTILE": tile}, name="sweep")
    assert miss(common, {"GPU target": 2}, name="sweep") == ("GPU_CHANGED", ["target"])
    both = {"OPTION -DTILE": 7, "GPU target": 2}
    assert miss(common, both, name="sweep") == ("OPTION_CHANGED", ["-DTILE"])


def test_a_compile_that_differs_only_by_paths_is_nearer_than_any_other(common):
    miss(common, {"PATH k.toy": 1, "PATH tile.h": 1}, "moved")
    here = {"PATH k.toy": 2, "PATH tile.h": 2}
    miss(common, {**here, "VARIABLE DEBUG": 1}, "moved")
    assert miss(common, here, "moved") == ("PATH_CHANGED", ["k.toy", "tile.h"])


def test_of_two_compiles_as_near_the_last_that_hit_wins(common):
    miss(common, name="again")
    miss(common, {"VARIABLE ONCE": 1, "SOURCE k.toy": 2}, name="again")
    assert find(common, tool="toy", key=toy_key({**TOY, "name": "again"})) == SMALL
    assert miss(common, {"SOURCE k.toy": 2}, name="again") == ("SOURCE_CHANGED", ["k.toy"])


def test_a_compile_of_the_same_job_is_a_sibling_unless_only_files_or_variables_differ(common):
    job = {"name": "siblings", "job_seconds": 3600}
    assert miss(common, **job) == miss(common, {"OPTION -DTILE": 2}, **job) == NEVER_SEEN
    # Two ranks with no lease make the same entry side by side.
    assert miss(common, **job) == NEVER_SEEN
    assert miss(common, {"FILE a/tile.h": 2}, **job) == ("FILE_CHANGED", ["a/tile.h"])


def test_a_compile_that_stored_nothing_leaves_no_history(common):
    assert miss(common, name="failed", stores=False) == miss(common, name="failed") == NEVER_SEEN


def test_another_callers_history_gives_no_names_and_confirms_no_guesses(common):
    secrets = {"OPTION -DSECRET": 42, "FILE secret.h": 42}
    miss(common, secrets, name="private", token="ci")

    def guess(changes):
        return miss(common, {**secrets, **changes}, name="private", token="reads", stores=False)

    assert guess({"SOURCE k.toy": 2}) == NEVER_SEEN
    assert guess({"OPTION -DTILE": 2}) == ("OPTION_CHANGED", ["-DTILE"])
    assert guess({"OPTION -DSECRET": None}) == ("OPTION_CHANGED", ["an option"])
    assert guess({"FILE secret.h": None}) == ("FILE_CHANGED", ["a file"])
    for value in (42, 43, None):
        two = {"OPTION -DTILE": 2, "OPTION -DOTHER": 1, "OPTION -DSECRET": value}
        assert guess(two) == ("OPTION_CHANGED", ["an option"])
        assert guess({"FILE a/tile.h": 2, "FILE secret.h": value}) == ("FILE_CHANGED", ["a/tile.h"])
    # A caller that hit has shown that it has all the inputs.
    key = toy_key({**TOY, **secrets, "name": "private"})
    assert find(common, tool="toy", key=key, token="reads") == SMALL
    edited = {"SOURCE k.toy": 2, "OPTION -DSECRET": None}
    assert guess(edited) == ("OPTION_CHANGED", ["an option", "k.toy"])


def test_an_entry_id_is_explained_only_to_the_caller_it_was_compiled_for(common):
    def compile_as(token, number):
        asked = request(numbered(number), program={"name": "own.cu"})
        metadata = [("authorization", f"Bearer {token}")]
        return common.stub.Compile(asked, metadata=metadata).results[0].artifact.id

    first, second = compile_as("reads", 1), compile_as("reads", 2)
    assert reason_in(ask(common, "reads", entry_id=second)) == ("SOURCE_CHANGED", ["own.cu"])
    assert reason_in(ask(common, "reads", entry_id=first)) == NEVER_SEEN
    assert ask(common, "ci", entry_id=second) == ask(common, "ci", entry_id="0" * 64)
    assert reason_in(ask(common, "ci", entry_id=compile_as("ci", 3))) == NEVER_SEEN


def test_a_malformed_request_is_refused_by_name(common):
    key = {"tool": "toy", "key": b"key"}
    for fields, cause in [
        ({}, "a key or an entry_id"),
        ({"entry_id": "abc"}, "64 hex digits"),
        ({"key": {**key, "tool": "nvrtc"}}, "runs nvrtc itself"),
        ({"key": key, "job_seconds": float("nan")}, "job_seconds"),
        ({"key": key, "name": "n" * 1025}, "1,024 bytes"),
        ({"key": key, "fields": [{}] * 20001}, "20,000 fields"),
        ({"key": key, "fields": [{"name": "n" * 4000}] * 600}, "2 MiB"),
        ({"key": key, "fields": [{"name": "n" * 4097}]}, "4,096 bytes"),
        ({"key": key, "fields": [{"digest": bytes(33)}]}, "32 bytes"),
        ({"key": key, "fields": [{"kind": 99}]}, "kind"),
    ]:
        with pytest.raises(grpc.RpcError) as raised:
            ask(common, **fields)
        assert raised.value.code().name == "INVALID_ARGUMENT" and cause in raised.value.details()


def test_the_daemon_derives_the_inputs_of_an_nvrtc_compile(start):
    other = Release("12.9" if RELEASE.name != "12.9" else "13.0")
    daemon = start("--nvrtc", RELEASE.library, "--nvrtc", other.library)
    write("include/tile.h", "// 1\n")
    write("include/extra.h", "// extra\n")
    assert nvrtc_miss(daemon) == NEVER_SEEN
    for changes, expected in [
        ({"source": SOURCE + '#include "extra.h"\n'}, ("SOURCE_CHANGED", ["attention.cu"])),
        ({"headers": [{"name": "memory.h", "text": "//\n"}]}, ("FILE_CHANGED", ["memory.h"])),
        ({"options": ["-Iinclude", "-DTILE=2"]}, ("OPTION_CHANGED", ["-DTILE"])),
        ({"options": ["-Iinclude", "-DTILE=1", "-std=c++20"]}, ("OPTION_CHANGED", ["--std"])),
        ({"name_expressions": ["k<1>"]}, ("OPTION_CHANGED", ["the name expressions"])),
        ({"target": "sm_90"}, ("GPU_CHANGED", ["the target"])),
        ({"fields": {"toolchain": other.name}}, ("COMPILER_CHANGED", ["NVRTC"])),
    ]:
        assert nvrtc_miss(daemon, **changes) == expected
    write("include/tile.h", '#include "extra.h"\n')
    assert nvrtc_miss(daemon) == ("FILE_CHANGED", ["include/tile.h"])

    shows_path = {"source": "__device__ const char* file = __FILE__;", "headers": []}
    assert nvrtc_miss(daemon, name="a/where.cu", **shows_path) == NEVER_SEEN
    assert nvrtc_miss(daemon, name="b/where.cu", **shows_path)[0] == "PATH_CHANGED"


@pytest.mark.parametrize("name", ["", "tmpa1b2c3{}.cu", "/tmp/x/0123456789abcdef{}.cubin.cu"])
def test_a_program_whose_name_tells_nothing_is_known_by_its_first_kernel(daemon, name):
    stem = f"k{len(name)}"

    def compiled(number, kernel, body=""):
        source = "// __global__ void no()\n__global__ __launch_bounds__(32) "
        source += f"void {kernel}() {{{body}}}"
        response = ask(daemon, entry_id=compile_id(daemon, source, name=name.format(number)))
        return response.name, reason_in(response)

    assert compiled(1, f"{stem}_add") == (f"{stem}_add", NEVER_SEEN)
    assert compiled(2, f"{stem}_mul") == (f"{stem}_mul", NEVER_SEEN)
    # This compile fails, and is explained all the same.
    assert compiled(3, f"{stem}_add", "x") == (f"{stem}_add", ("SOURCE_CHANGED", ["the source"]))


def test_the_daemon_derives_the_inputs_of_a_link(daemon):
    def linked(number, *options):
        ptx = daemon.compile(numbered(number), "compute_80").artifact.binary
        inputs = [{"name": "linked_part.ptx", "data": ptx}]
        asked = proto().LinkRequest(inputs=inputs, targets=["sm_80"], options=options)
        return reason_in(ask(daemon, entry_id=daemon.stub.Link(asked).results[0].artifact.id))

    assert linked(1) == NEVER_SEEN
    assert linked(2) == ("SOURCE_CHANGED", ["linked_part.ptx"])
    assert linked(2, "-maxrregcount=64") == ("OPTION_CHANGED", ["-maxrregcount"])


def test_a_fresh_daemon_explains_from_a_shared_tier_wherever_the_tree_is(fresh, start, tier):
    flags = [*tier.flags, "--remote-timeout", "60s", TRUST]
    first = fresh(*flags)
    many_files = {f"FILE {'deep/' * 20}{number}.h": 1 for number in range(3000)}
    miss(first, many_files, name="large")
    for tile in range(1, 20):
        miss(first, {"OPTION -DTILE": tile})
    first.stop()
    maker = start(*flags)
    write("ci/include/tile.h", "// 1\n")
    maker.result(write("ci/k.cu", '#include "tile.h"\n' + EMPTY_KERNEL), "-Ici/include")
    maker.wait_for_uploads()

    second = start(*flags)
    shutil.copytree("ci", "dev")
    write("dev/include/tile.h", "// 2\n")
    compiled = second.result("dev/k.cu", "-Idev/include")["artifact"]["id"]
    assert reason_in(ask(second, entry_id=compiled)) == ("FILE_CHANGED", ["dev/include/tile.h"])
    new_gpu = ("GPU_CHANGED", ["target"])
    assert miss(second, {"GPU target": 2}, stores=False) == new_gpu
    assert miss(second, {**many_files, "GPU target": 2}, name="large", stores=False) == new_gpu
    for name in tier.names(history=True):
        tier.remove(name)
    assert miss(second, {"GPU target": 2}, stores=False) == new_gpu


def test_history_travels_with_an_export_under_the_same_trust_and_is_in_no_count(fresh, start):
    maker = fresh()
    miss(maker)
    maker.cli("compile", write("k.cu", numbered(1)), "-t", "sm_80", env={"KILN_TOKEN": "writes"})
    listed = as_admin(maker, "cache", "list")["entries"]
    assert len(listed) == 2
    totals = ("2", str(sum(int(entry["stored_bytes"]) for entry in listed)))
    stats, verified = as_admin(maker, "stats"), as_admin(maker, "cache", "verify")
    assert (stats["cache_entries"], stats["cache_bytes"]) == totals
    assert (verified["entries"], verified["stored_bytes"]) == totals
    maker.cli("cache", "export", "all.db", env={"KILN_TOKEN": "writes"})
    assert as_admin(maker, "cache", "prune", "--all")["entries"] == "2"
    assert miss(maker, {"GPU target": 2}) == NEVER_SEEN

    importer = start(TRUST)
    assert importer.json("cache", "import", "all.db")["entries"] == "2"
    wary = start("--read-only-cache", "all.db")
    write("k.cu", numbered(2))
    for daemon, expected in ((importer, ("GPU_CHANGED", ["target"])), (wary, NEVER_SEEN)):
        assert miss(daemon, {"GPU target": 2}, stores=False) == expected
        compiled = daemon.result("k.cu")["artifact"]["id"]
        assert reason_in(ask(daemon, entry_id=compiled)) == ("SOURCE_CHANGED", ["k.cu"])


def test_an_entry_that_was_pruned_or_pushed_out_is_evicted(fresh):
    daemon = fresh("--cache-size", "1M")
    miss(daemon)
    (entry,) = as_admin(daemon, "cache", "list")["entries"]
    as_admin(daemon, "cache", "prune", "--id", entry["id"])
    assert miss(daemon) == EVICTED
    for number in range(12):
        miss(daemon, name=f"big {number}", outputs={"k": os.urandom(100_000)})
    assert find(daemon, tool="toy", key=toy_key({**TOY, "name": "big 0"})) == "miss"
    assert miss(daemon, name="big 0") == EVICTED


def test_a_hit_keeps_its_entrys_history_in_use(fresh):
    daemon = fresh()
    miss(daemon)
    miss(daemon, {"SOURCE k.toy": 2}, name="unused")
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.cache)) as database, database:
        database.execute("UPDATE entries SET last_used = 0")
    daemon.start()
    assert find(daemon, tool="toy", key=toy_key({**TOY, "name": "k"})) == SMALL
    assert as_admin(daemon, "cache", "prune", "--unused-for", "1d")["entries"] == "1"
    assert miss(daemon, {"GPU target": 2}) == ("GPU_CHANGED", ["target"])
    assert miss(daemon, {"GPU target": 2}, name="unused") == NEVER_SEEN
