"""`kiln check` on all that people ship."""

import csv
import io
import json
import re
import shutil
import struct
import sys
import zipfile
from pathlib import Path

import kiln
import pytest
from gpu_binaries import FILL, check, fatbin, image, kernels_in
from harness import DATA, Release, cli, run, write
from kiln_run import framework
from nvcc_run import nvcc_path

GUARDED = r"""
extern "C" __global__ void hopper_only(int* p) {
#if __CUDA_ARCH__ == 900
  *p = 1;
#else
  printf("needs Hopper\n");
  asm("trap;");
#endif
}
"""


def choices(response):
    return [(kernel["status"], kernel.get("chosen_image")) for kernel in kernels_in(response)]


def zipped(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in members.items():
            opened.writestr(name, content)
    return archive.getvalue()


def test_each_choice_of_an_image_is_an_h200s(daemon):
    with (DATA / "image-oracle/h200_images.csv").open() as file:
        rows = list(csv.DictReader(file))
    Path("all").mkdir()
    for number, row in enumerate(rows):
        fatbin(daemon, f"all/{number:03}.fatbin", row["images"].split())
    found = kernels_in(check("all", "--device", "h200", "--driver", "580", status=1))
    results = {
        None: "SUCCESS",
        "NO_KERNEL_IMAGE": "NO_BINARY_FOR_GPU",
        "INCOMPATIBLE_DEVICE": "UNSUPPORTED_PTX_VERSION",
    }
    assert len(rows) == 184
    assert [
        (results[kernel.get("error", {}).get("code")], kernel.get("chosen_image", ""))
        for kernel in found
    ] == [(row["driver"], row["chosen"]) for row in rows]


def test_every_kind_of_host_file_is_read():
    write("k.cu", FILL + "int main() {}\n")
    codes = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90"]
    run(nvcc_path(), *codes, "-Xcompiler=-fPIC", "-c", "k.cu")
    run("ar", "rc", "libk.a", "k.o")
    run("c++", "-shared", "k.o", "-o", "libk.so")
    run("c++", "k.o", "-Wl,--unresolved-symbols=ignore-all", "-o", "program")
    write("k.whl", zipped({"k/libk.so": Path("libk.so").read_bytes(), "k/__init__.py": ""}))
    for file in ("k.o", "libk.a", "libk.so", "program", "k.whl"):
        response = check(file, "--device", "t4,a10,b200", status=1)
        assert choices(response) == [
            ("NO_IMAGE", None),
            ("HAS_CUBIN", "sm_80"),
            ("FROM_PTX", "compute_90"),
        ], file
        assert "R580" in response["libraries"][0]["devices"][2]["ptx_needs"]
    assert response["libraries"][0]["path"] == "k.whl/k/libk.so"
    assert check("libk.so", "--device", "a10,b200")["passed"]
    old = check("libk.so", "--device", "b200", "--driver", "570", status=1)
    assert kernels_in(old)[0]["error"]["code"] == "INCOMPATIBLE_DEVICE"


@pytest.mark.parametrize("mode", ["none", "speed", "balance", "size", "default"])
def test_every_compression_gives_the_same(daemon, mode):
    names, flags = ["sm_80", "sm_100f", "compute_90"], ["--compress-all", f"--compress-mode={mode}"]
    devices = ["--device", "a100,h100,b300"]
    plain = check(fatbin(daemon, "plain.fatbin", names, "--compress=false"), *devices)
    packed = check(fatbin(daemon, "packed.fatbin", names, *flags), *devices)
    assert kernels_in(packed) == kernels_in(plain)
    assert [chosen for _, chosen in choices(packed)] == ["sm_80", "compute_90", "sm_100f"]


def test_stubs_fail_until_they_are_accepted_and_a_launch_judges_what_matches(daemon):
    file = fatbin(daemon, "k.fatbin", ["sm_80", "sm_90"], source=FILL + GUARDED)
    printed = cli("check", file, "--device", "a100,h100", "--list", status=1)
    assert "1 with a cubin, 0 from PTX, 0 with no image, 1 stubs" in printed.stdout
    assert "hopper_only" in printed.stdout and "needs Hopper" in printed.stderr

    accepted = check(file, "--device", "a100", "--accept", "hopper_*", "--accept", "other")
    assert accepted["warnings"] == ["the accepted pattern 'other' matches no gap"]

    launch = ["--device", "a10", "--kernel", "fi*", "--block", "256"]
    assert len(kernels_in(check(file, *launch))) == 1
    (kernel,) = kernels_in(check(file, *launch, "--smem", "128K", status=1))
    assert kernel["verdicts"][0]["error"]["limit"] == "101376"
    assert check(file, "--kernel", "none", status=1)["error"]["code"] == "KERNEL_NOT_FOUND"


def test_none_found_is_never_fine(daemon):
    Path("folder").mkdir()
    shutil.copy("/bin/sh", "folder")
    for path in ("folder", "folder/sh", write("empty.zip", zipped({"a.txt": ""}))):
        assert "no kernel was found" in cli("check", path, status=1).stderr
    shutil.copy(image(daemon, "sm_80"), "folder")
    assert check("folder")["none_found"] == ["folder/sh"]
    assert "missing" in cli("check", "missing", status=2).stderr


def test_a_damaged_file_fails_and_the_others_are_still_checked(daemon):
    whole = fatbin(daemon, "k.fatbin", ["sm_80"]).read_bytes()
    write("all/cut.fatbin", whole[:-100])
    write("all/cut.whl", zipped({"k.fatbin": whole})[:-30])
    write("all/whole.fatbin", whole)
    libraries = check("all", status=1)["libraries"]
    assert ["cut short" in each["error"]["message"] for each in libraries[:2]] == [True, True]
    assert libraries[2]["devices"][0]["counts"]["cubin"] == 1


def test_archives_and_images_have_limits(daemon):
    packed = fatbin(daemon, "k.fatbin", ["sm_80"], "--compress-all").read_bytes()
    nested = packed
    for _ in range(4):
        nested = zipped({"inner": nested})
    assert check(write("four.zip", nested))["passed"]

    # Both only claim their sizes, so a refusal shows that nothing was unpacked.
    archive = bytearray(zipped({"k.fatbin": packed}))
    struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 24, 1 << 31)
    image = bytearray(packed)
    struct.pack_into("<Q", image, 16 + 56, 1 << 40)
    for content, limit in ((zipped({"inner": nested}), 4), (archive, 256 << 20), (image, 1 << 30)):
        error = check(write("large", content), status=1)["error"]
        assert (error["code"], int(error["limit"])) == ("LIMIT_EXCEEDED", limit)


def test_tritons_metadata_gives_the_launch(daemon):
    def verdict(target, device, status, **metadata):
        shutil.copy(image(daemon, target), "fill.cubin")
        write("fill.json", json.dumps({"shared": 0, "num_warps": 8, **metadata}))
        return check("fill.cubin", "--device", device, status=status)["verdicts"][0]

    error = verdict("sm_80", "l40s", 1, shared=147456)["error"]
    assert (error["code"], error["required"]) == ("SHARED_MEMORY_EXCEEDED", "147456")
    assert verdict("sm_80", "a100", 0)["occupancy"]["blocks_per_sm"] == 8
    assert verdict("sm_80", "a100", 1, num_warps=64)["error"]["code"] == "INVALID_BLOCK"
    assert verdict("sm_80", "a100", 1, cluster_dims=[2, 1, 1])["error"]["code"] == "INVALID_CLUSTER"
    assert (
        verdict("sm_100a", "b200", 1, tmem_size=1024)["error"]["code"] == "TENSOR_MEMORY_EXCEEDED"
    )


@pytest.mark.parametrize("triton", ["triton-3.2", "triton-newest"])
def test_a_cache_folder_of_real_triton(triton):
    program = """import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def product(a):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(a + at, tl.dot(tl.load(a + at), tl.load(a + at + 256)))
source = triton.compiler.ASTSource(product, {"a": "*fp32"})
print(triton.compile(source, target=GPUTarget("cuda", 80, 32)).metadata.shared)
"""
    env = {**framework(triton), "TRITON_CACHE_DIR": "cache"}
    shared = int(run(sys.executable, write("job.py", program), env=env).stdout)
    (kernel,) = kernels_in(check("cache", "--device", "l40s"))
    assert kernel["verdicts"][0]["dynamic_shared_bytes"] == shared > 0


def test_python_checks_with_no_daemon(daemon, folder):
    file = fatbin(daemon, "k.fatbin", ["sm_80", "sm_90"], source=FILL + GUARDED)
    found = kiln.check(file, ["a100", "t4"])
    a100, t4 = found.libraries[0].devices
    assert not found and (a100.counts.cubin, a100.counts.stubs, t4.counts.no_image) == (1, 1, 2)
    errors = {kernel.name: kernel.error and kernel.error.code for kernel in a100.kernels}
    assert errors == {"fill": None, "hopper_only": "ARCH_GUARD_STUB"}
    assert kiln.check(file.read_bytes(), ["h100"], launches=[kiln.Launch("fill", block=64)])
    with pytest.raises(kiln.KernelError, match="UNKNOWN_TARGET"):
        kiln.check(file, ["h1000"])
    assert not list(folder.parent.glob("run/*.sock"))


def test_fatbins_that_a_library_keeps_as_data_get_a_warning(daemon):
    data = fatbin(daemon, "data.fatbin", ["sm_120"])
    write("data.s", f'.section .rodata\n.byte 1\n.incbin "{data}"\n')
    run(nvcc_path(), "-c", "-arch=sm_90", write("k.cu", FILL), "-o", "k.o")
    run("cc", "-r", "k.o", "data.s", "-o", "both.o")
    assert check("k.o", "--device", "h100")["warnings"] == []
    (warning,) = check("both.o", "--device", "h100")["warnings"]
    assert "1 fatbins as data, for sm_120" in warning and "none loads on H100" in warning


def test_a_driver_older_than_the_gpu_fails(daemon):
    write("k.cu", FILL)
    daemon.cli("compile", "k.cu", "-t", "compute_80", "-o", "k.ptx")
    old = write("k.ptx", re.sub(r"\.version \S+", ".version 8.0", Path("k.ptx").read_text()))
    check(old, "--device", "h100", "--driver", "550")
    (kernel,) = kernels_in(check(old, "--device", "rtx5090", "--driver", "550", status=1))
    assert "itself needs driver R570" in kernel["error"]["message"]


def test_a_link_to_a_folder_is_followed_once(daemon):
    Path("real").mkdir()
    Path("top").mkdir()
    fatbin(daemon, "real/k.fatbin", ["sm_90"])
    fatbin(daemon, "top/k.fatbin", ["sm_80"])
    Path("top/link").symlink_to("../real")
    Path("top/loop").symlink_to(".")
    assert len(check("top", "--device", "a100", status=1)["libraries"]) == 2


def test_a_pattern_may_have_template_arguments_without_namespaces(daemon):
    source = "namespace ns { template <class T> __global__ void k(T* p) { *p = 1; }\n"
    file = fatbin(
        daemon, "k.fatbin", ["sm_80"], source=source + "template __global__ void k(int*); }"
    )
    assert len(kernels_in(check(file, "--kernel", "k<int>"))) == 1
    (kernel,) = kernels_in(check(file, "--kernel", "k<int>", "--device", "t4", status=1))
    assert kernel["error"]["fits_on"] == []


def concatenated(daemon, *flags):
    """As from nvcc's --concat, which came with CUDA 13.5."""
    (tool,) = Release("newest").folder.glob("nvidia/*/bin/fatbinary")
    images = [
        f"--image3=kind={kind},sm={name.partition('_')[2]},file={image(daemon, name)}"
        for kind, names in (("elf", ("sm_80", "sm_90a")), ("ptx", ("compute_80", "compute_89")))
        for name in names
    ]
    run(tool, "--create=all.fatbin", "--concat", *flags, *images)
    return Path("all.fatbin")


@pytest.mark.parametrize(
    "flags", [[], ["--compress-mode=speed", "--ident=a-name", "--cmdline=-O3"]]
)
def test_concatenated_images_are_read(daemon, flags):
    response = check(concatenated(daemon, *flags), "--device", "t4,a100,h100,b200", status=1)
    assert choices(response) == [
        ("NO_IMAGE", None),
        ("HAS_CUBIN", "sm_80"),
        ("HAS_CUBIN", "sm_90a"),
        ("FROM_PTX", "compute_89"),
    ]


@pytest.mark.parametrize(("place", "value"), [(16, 0x200), (56, 0x4011)], ids=["kind", "packing"])
@pytest.mark.parametrize("device", ["a100", "h100"])
def test_an_image_that_kiln_does_not_know_is_not_checked(daemon, place, value, device):
    content = bytearray(fatbin(daemon, "k.fatbin", ["sm_80", "sm_90"]).read_bytes())
    struct.pack_into("<H", content, place, value)
    write("folder/new.fatbin", bytes(content))
    Path("k.fatbin").rename("folder/known.fatbin")
    known, new = check("folder", "--device", device, status=1)["libraries"]
    assert known["devices"] and new["error"]["message"].startswith("not checked")
    check("folder", "--device", device, "--accept", "new.fatbin")
