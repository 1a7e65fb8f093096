"""`kiln link`, PTX as an input, and fatbins."""

import asyncio
import os
import struct
from pathlib import Path

import kiln
import pytest
from gpu_binaries import fatbin
from harness import (
    BUILD,
    EMPTY_KERNEL,
    ENDLESS,
    RELEASE,
    Release,
    code_of,
    hiding,
    in_parallel,
    proto,
    request,
    wait_until,
    write,
)
from link_inputs import (
    GREEDY_OPERATOR,
    KERNEL,
    LAUNCHES_ON_DEVICE,
    make_binaries,
    make_object_and_archive,
    operator,
)

# Earlier wheels lack nvFatbin, or the device runtime.
pytestmark = [pytest.mark.compat] if RELEASE.version >= (12, 9) else []
LTO = pytest.mark.parametrize("lto", [[], ["--lto"]], ids=["plain", "lto"])


@pytest.fixture(autouse=True)
def sources(folder):
    write("k.cu", KERNEL)
    write("op.cu", operator(2))


def link(daemon, *arguments, target="sm_80", **settings):
    return daemon.json("link", *arguments, "-t", target, **settings)["results"][0]


def refusal(daemon, *arguments):
    return link(daemon, *arguments, status=1)["error"]


def runs(daemon):
    return {name: tool.compiles for name, tool in daemon.stats().tools.items() if tool.compiles}


@LTO
def test_changing_one_function_costs_one_compile_and_a_link(start, lto):
    daemon = start()
    write("include/factor.h", "#define FACTOR 2")
    write("op.cu", "#include <factor.h>\n" + operator("FACTOR"))
    arguments = ["k.cu", "op.cu", "-Iinclude", *lto]
    link(daemon, *arguments, "-o", "first.cubin")
    assert link(daemon, *arguments)["origin"] == "MEMORY"
    assert runs(daemon) == {"nvrtc": 2, "nvjitlink": 1}

    write("include/factor.h", "#define FACTOR 3")
    changed = link(daemon, *arguments, "-o", "second.cubin")
    assert [source["origin"] for source in changed["sources"]] == ["MEMORY", "COMPILED"]
    assert runs(daemon) == {"nvrtc": 3, "nvjitlink": 2} and daemon.stats().compiles == 5
    assert Path("first.cubin").read_bytes() != Path("second.cubin").read_bytes()

    daemon.restart()
    Path("../moved").symlink_to(Path.cwd())
    assert link(daemon, "../moved/k.cu", *arguments[1:], "--cache-only")["origin"] == "DISK"


def test_every_kind_of_input_links(daemon):
    make_binaries(daemon, "op", operator(2), kinds=["cubin", "ptx", "ltoir", "fatbin"])
    make_object_and_archive("op")
    write("utf16.ptx", Path("op.ptx").read_text().replace("\n", "\r\n").encode("utf-16"))
    write("no_suffix", Path("op.cubin").read_bytes())
    for name in (
        "op.cubin",
        "op.ptx",
        "op.ltoir",
        "op.fatbin",
        "op.o",
        "op.a",
        "utf16.ptx",
        "no_suffix",
    ):
        for lto in ([], ["--lto"]):
            artifact = link(daemon, "k.cu", name, *lto)["artifact"]
            assert artifact["loadable"] and artifact["kernels"][0]["name"] == "apply", name


@LTO
def test_its_launches_are_judged(daemon, lto):
    write("k.cu", KERNEL.replace('extern "C"', "template <int>"))
    launch = ["k.cu", "op.cu", *lto, "--name", "apply<2 * 2>", "--kernel", "apply<2 * 2>"]
    assert link(daemon, *launch, "--block", 256)["verdicts"][0]["status"] == "ACCEPTED"
    error = link(daemon, *launch, "--smem", "163K", status=1)["verdicts"][0]["error"]
    assert (error["code"], error["required"]) == ("SHARED_MEMORY_EXCEEDED", str(164 * 1024))
    write("op.cu", GREEDY_OPERATOR)
    assert refusal(daemon, *launch)["code"] == "SHARED_MEMORY_EXCEEDED"


@LTO
def test_unresolved_and_duplicate_symbols_are_named_and_harm_no_later_link(daemon, lto):
    write("again.cu", operator(3))
    for _ in range(2):
        error = refusal(daemon, "k.cu", *lto, "-o", "out.cubin")
        assert (error["code"], error["names"]) == ("UNRESOLVED_SYMBOL", ["op(float)"])
        error = refusal(daemon, "k.cu", "op.cu", "again.cu", *lto, "-o", "out.cubin")
        assert (error["code"], error["names"]) == ("DUPLICATE_SYMBOL", ["op(float)"])
    assert not Path("out.cubin").exists()
    assert link(daemon, "k.cu", "again.cu", *lto)["artifact"]["loadable"]


@LTO
def test_a_device_side_launch_links(daemon, lto):
    artifact = link(daemon, write("k.cu", LAUNCHES_ON_DEVICE), *lto)["artifact"]
    assert {kernel["display_name"] for kernel in artifact["kernels"]} == {"child", "parent"}


def test_a_bad_input_or_option_is_named(daemon):
    make_binaries(daemon, "other", operator(2), target="sm_90", kinds=["cubin", "ptx"])
    make_binaries(daemon, "op", operator(2), kinds=["cubin", "ptx", "fatbin"])
    make_object_and_archive("op")
    write("cut.a", Path("op.a").read_bytes()[:-300])
    daemon.result(write("whole.cu", EMPTY_KERNEL), "-o", "whole.cubin")
    write("cut.cubin", Path("op.cubin").read_bytes()[:200])
    write("later.ptx", Path("op.ptx").read_text().replace(".version ", ".version 9"))
    for name, words in {
        "other.cubin": "cubin for sm_90",
        "other.ptx": "PTX for sm_90",
        "cut.a": "cut short",
        "cut.cubin": "cut short",
        "whole.cubin": "linked already",
        "later.ptx": "version",
        str(write("empty.o", "")): "empty",
        str(write("text.fatbin", "hello")): "is not PTX",
    }.items():
        error = refusal(daemon, "k.cu", name)
        assert (error["code"], error["file"]) == ("INVALID_INPUT", name) and words in error[
            "message"
        ]
    assert refusal(daemon, "k.cu", write("bad.cu", "\noops"))["file"] == "bad.cu"
    assert "no input is a source" in refusal(daemon, "op.cubin", "--lto")["message"]
    for option in ("-nonsense", "-arch=sm_90", f"-Xptxas=--options-file={write('secret', '-O0')}"):
        assert refusal(daemon, "op.ptx", f"--link-option={option}")["code"] == "INVALID_OPTION"
    assert "absent.o" in daemon.cli("link", "absent.o", "-t", "sm_80", status=2).stderr


def test_code_that_would_be_left_out_is_warned_of(daemon):
    daemon.result(write("whole.cu", EMPTY_KERNEL), "--emit", "fatbin", "-o", "whole.fatbin")
    (warning,) = link(daemon, "k.cu", "op.cu", "whole.fatbin")["diagnostics"]
    assert warning["message"].startswith("whole.fatbin has code that is not relocatable")


def test_so_is_such_code_in_a_compressed_fatbin(daemon):
    whole = fatbin(daemon, "whole.fatbin", ["sm_80"], "--compress-all", stem="whole")
    (warning,) = link(daemon, "k.cu", "op.cu", whole)["diagnostics"]
    assert warning["message"].startswith("whole.fatbin has code that is not relocatable")


@pytest.mark.parametrize("again", ["again.cubin", "again.ptx"])
def test_a_function_that_both_lto_ir_and_other_code_define_is_a_duplicate(daemon, again):
    make_binaries(daemon, "again", operator(3), kinds=["cubin", "ptx"])
    error = refusal(daemon, "k.cu", "op.cu", again, "--lto")
    assert (error["code"], error["names"]) == ("DUPLICATE_SYMBOL", ["op(float)"])


def test_many_callers_of_one_link_cause_one(start):
    daemon = start()
    inputs = [{"program": {"source": source}} for source in (KERNEL, operator(2))]
    asked = proto().LinkRequest(inputs=inputs, targets=["h100"], lto=True)
    results = in_parallel(16, lambda _: daemon.stub.Link(asked).results[0])
    assert {code_of(result) for result in results} == {None}
    assert runs(daemon) == {"nvrtc": 2, "nvjitlink": 1}


def test_python_links(daemon):
    make_binaries(daemon, "op", operator(2))
    with kiln.Client(daemon.address) as client:
        for other in (operator(2), Path("op.cu"), Path("op.ltoir"), Path("op.cubin").read_bytes()):
            linked = client.link(
                [KERNEL, other], "a100", lto=True, launches=[kiln.Launch(block=256)]
            )
            assert linked.verdicts[0].status == "ACCEPTED" and linked.binary.startswith(b"\x7fELF")
    with kiln.AsyncClient(daemon.address) as client, pytest.raises(kiln.KernelError) as raised:
        asyncio.run(client.link([kiln.Program.from_file("k.cu")], "a100"))
    assert (raised.value.code, raised.value.names) == ("UNRESOLVED_SYMBOL", ["op(float)"])


def test_ptx_is_assembled_cached_and_judged(start):
    daemon = start()
    daemon.result(write("both.cu", KERNEL + operator(2)), "--emit", "ptx", "-o", "k.ptx")
    first, second = (daemon.result("k.ptx", "--block", 256, target="h100") for _ in range(2))
    assert (first["origin"], second["origin"]) == ("COMPILED", "MEMORY")
    assert first["artifact"]["kernels"][0]["static_shared_bytes"] == 1024
    assert (first["artifact"]["target"], first["verdicts"][0]["status"]) == ("sm_90a", "ACCEPTED")
    refused = daemon.result("k.ptx", "--smem", "99K", target="a10", status=1)
    assert refused["verdicts"][0]["error"]["code"] == "SHARED_MEMORY_EXCEEDED"
    assert daemon.compile(Path("k.ptx").read_text()).artifact.kernels[0].registers > 0
    assert (
        "-maxrregcount=40"
        in daemon.cli("explain", "k.ptx", "-t", "sm_80", "--option=-maxrregcount=40").stdout
    )

    text = Path("k.ptx").read_text().replace("ret;", "nonsense;")
    error = daemon.result(write("bad.ptx", text), status=1)["error"]
    assert error["file"] == "bad.ptx" and "nonsense" in text.splitlines()[error["line"] - 1]


def images_in(fatbin):
    """The kind (1 is PTX and 2 a cubin), the SM number and the payload of each."""
    assert struct.unpack_from("<IHHQ", fatbin) == (0xBA55ED50, 1, 16, len(fatbin) - 16)
    at = 16
    while at < len(fatbin):
        kind, _, header, size = struct.unpack_from("<HHIQ", fatbin, at)
        yield kind, struct.unpack_from("<I", fatbin, at + 28)[0], fatbin[at + header :][:size]
        at += header + size


@pytest.mark.parametrize("command", [["compile", "both.cu"], ["link", "k.cu", "op.cu"]])
def test_a_fatbin_holds_each_targets_own_binary(daemon, command):
    write("both.cu", KERNEL + operator(2))
    daemon.cli(*command, "-t", "h100", "-o", "h100.cubin")
    packing = [
        *command,
        "-t",
        "a100,h100,sm_90a,compute_80",
        "--emit",
        "fatbin",
        "-o",
        "all.fatbin",
    ]
    assert daemon.json(*packing)["fatbin"]["artifact"]["kind"] == "FATBIN"
    images = {(kind, sm): data for kind, sm, data in images_in(Path("all.fatbin").read_bytes())}
    assert set(images) == {(2, 80), (2, 90), (1, 80)}
    assert images[2, 90].startswith(Path("h100.cubin").read_bytes())
    assert daemon.json(*packing, "--cache-only")["fatbin"]["origin"] == "MEMORY"

    Path("all.fatbin").unlink()
    daemon.cli(*packing, "--smem", "200K", status=1)
    assert not list(Path().glob("all*"))


def test_a_daemon_with_nvrtc_alone_serves_it_and_says_what_is_missing(start):
    Path("lib").mkdir()
    for library in RELEASE.library.parent.glob("libnvrtc*"):
        Path("lib", library.name).symlink_to(library)
    places = {path.resolve() for path in (Path("/usr/local/cuda"), BUILD / "nvidia")}
    prefix = [word for place in places if place.is_dir() for word in hiding(place)]
    if RELEASE.library.resolve().is_relative_to(BUILD.joinpath("nvidia").resolve()):
        pytest.skip("this release's folder has to be hidden")
    daemon = start("--nvrtc", "lib", prefix=prefix, env={"PATH": os.environ["PATH"]})
    assert code_of(daemon.compile(EMPTY_KERNEL)) is None
    error = refusal(daemon, "k.cu", "op.cu")
    assert (
        error["code"] == "UNKNOWN_TOOLCHAIN" and "nvidia-nvjitlink" in error["fixes"][0]["message"]
    )
    packed = daemon.cli("compile", "op.cu", "-t", "sm_80", "--emit", "fatbin", status=1)
    assert "has no nvFatbin" in packed.stderr
    assert "nvJitLink is missing" in daemon.cli("targets").stdout and "nvjitlink" in daemon.log()

    Path("lib", RELEASE.linker.name).symlink_to(RELEASE.linker)
    assert link(daemon, "k.cu", "op.cu")["origin"] == "COMPILED"


def test_links_and_compiles_share_the_slots(start):
    daemon = start("--workers", 1, "--max-queue", 0)
    endless = daemon.stub.Compile.future(request(ENDLESS))
    wait_until(lambda: daemon.stats().running == 1)
    ptx = write("k.ptx", ".version 7.0\n.target sm_80\n.address_size 64")
    assert "--max-queue" in daemon.cli("link", ptx, "-t", "sm_80", status=3).stderr
    endless.cancel()


def test_each_nvrtc_links_with_its_own_nvjitlink_and_all_share_the_idle_workers(start):
    libraries = [f"--nvrtc={Release(name).library}" for name in ("12.9", "13.0", "current")]
    daemon = start("--workers", 2, *libraries)
    for toolchain in daemon.json("targets")["toolchains"]:
        linked = link(daemon, "k.cu", "op.cu", "--toolchain", toolchain["id"], "--lto")
        major, minor = map(int, toolchain["version"].split(".")[:2])
        assert linked["artifact"]["cuda_version"] == major * 1000 + minor * 10
    assert len(daemon.workers()) <= 4


def test_a_function_that_a_cubin_and_ptx_define_is_a_duplicate(daemon):
    make_binaries(daemon, "again", operator(3), kinds=["cubin", "ptx"])
    assert refusal(daemon, "again.cubin", "again.ptx")["code"] == "DUPLICATE_SYMBOL"
