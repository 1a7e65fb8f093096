"""`kiln check` on all that people ship."""

import csv
import gzip
import re
import shutil
import struct
import tarfile
from pathlib import Path

import kiln
import pytest
from gpu_binaries import FILL, check, fatbin, image, kernels_in, nvcc_fatbin, zipped
from harness import DATA, Release, cli, run, write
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
    (tool,) = Release("current").folder.glob("nvidia/*/bin/fatbinary")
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


def test_cubs_empty_kernel_is_no_gap():
    source = "#include <cub/util_device.cuh>\n__global__ void EmptyKernel() {}\n"
    source += "int version() { int found; cub::PtxVersion(found); return found; }\n"
    file = nvcc_fatbin("k.fatbin", source, "90")
    assert b"3cub" in file.read_bytes()
    (kernel,) = kernels_in(check(file, "--device", "t4", status=1))
    assert kernel["kernel"]["display_name"] == "EmptyKernel"


@pytest.mark.parametrize("flags", [[], ["--kernel", "newer"]])
@pytest.mark.parametrize("other", ["80", "compute_80"])
def test_a_kernel_that_the_chosen_image_lacks_has_no_image(flags, other):
    source = FILL + "#if __CUDA_ARCH__ >= 800\n" + FILL.replace("fill", "newer") + "#endif\n"
    file = nvcc_fatbin("k.fatbin", source, "75", other)
    for devices in ("t4", "t4,a100"):
        response = check(file, "--device", devices, *flags, status=1)
        (gap,) = [kernel for kernel in kernels_in(response) if "error" in kernel]
        assert (gap["kernel"]["name"], gap["status"]) == ("newer", "NO_IMAGE")
        assert "sm_75, which lacks it" in gap["error"]["message"]
    check(file, "--device", "a100", *flags)


@pytest.mark.parametrize(
    ("first", "words"), [("", "does nothing;"), ("assert(n);", "does nothing, and may abort;")]
)
@pytest.mark.parametrize("flags", [[], ["--block", "32"]])
def test_a_kernel_that_a_guard_empties_fails(first, words, flags):
    source = f"""#include <cassert>
__global__ void k(int* p, int n) {{ {first}
#if __CUDA_ARCH__ >= 900
  *p = n;
#endif
}}"""
    file = nvcc_fatbin("k.fatbin", source, "80", "90")
    printed = cli("check", file, "--device", "a100", *flags, status=1)
    assert words in printed.stderr and "fits" not in printed.stdout
    check(file, "--device", "h100", *flags)
    check(file, "--device", "a100", "--accept", "k", *flags)

    # With no other image to compare it with, Kiln cannot tell why it is empty.
    if not first:
        alone = nvcc_fatbin("alone.fatbin", source, "80")
        assert "guard" in kernels_in(check(alone, *flags))[0]["not_checked"][0]


SHARED = """extern __shared__ float tile[];
__device__ __noinline__ float* start() { return tile; }
extern "C" {
__global__ void plain(float* p) { p[threadIdx.x] = 1; }
__global__ void dynamic(float* p) { tile[threadIdx.x] = p[1]; __syncthreads(); *p = tile[3]; }
__global__ void indirect(float* p) { start()[threadIdx.x] = p[1]; __syncthreads(); *p = *start(); }
__global__ void mixed(float* p) {
  __shared__ float fixed[63];
  fixed[threadIdx.x] = tile[threadIdx.x] = p[1];
  __syncthreads();
  *p = fixed[3] + tile[5];
}
}"""


@pytest.mark.parametrize(
    "build", [["75"], ["90"], ["120"], ["compute_80"], ["90", "-G"], ["80", "-rdc=true"]], ids=str
)
def test_dynamic_shared_memory_of_unknown_size_is_not_checked(build):
    response = check(nvcc_fatbin("k.fatbin", SHARED, *build))
    unknown = {each["kernel"]["name"] for each in kernels_in(response) if each["not_checked"]}
    assert unknown == {"dynamic", "indirect", "mixed"}
    assert response["totals"][0]["counts"]["not_checked"] == 3


@pytest.mark.parametrize("lone", [False, True])
def test_a_launch_fits_only_once_its_dynamic_shared_memory_is_given(daemon, lone):
    file = image(daemon, "sm_80", SHARED) if lone else nvcc_fatbin("k.fatbin", SHARED, "80")
    launch = ["check", file, "--device", "a100", "--block", "32", "--kernel"]
    printed = cli(*launch, "dynamic")
    assert "fits" not in printed.stdout and "not checked: its dynamic shared" in printed.stdout
    assert "kiln run --as GPU" in printed.stderr
    assert "fits" in cli(*launch, "dynamic", "--smem", "0").stdout
    assert "fits" in cli(*launch, "plain").stdout

    def status(**smem):
        found = kiln.check(file, "a100", launches=[kiln.Launch("dynamic", **smem)])
        return found.libraries[0].devices[0].kernels[0].verdicts[0].status

    assert (status(), status(smem=0)) == ("NOT_CHECKED", "ACCEPTED")


def test_static_shared_memory_alone_is_checked():
    source = SHARED.replace("extern __shared__ float tile[]", "__shared__ float tile[64]")
    assert not any(
        each["not_checked"] for each in kernels_in(check(nvcc_fatbin("k", source, "90")))
    )


@pytest.mark.parametrize(
    ("built", "device", "advised"),
    [
        ("120a", "gb10", "121a"),
        ("100f", "rtx5090", "120a"),
        ("100", "h100", "90"),
        ("90a", "l4", "89"),
    ],
)
def test_the_advised_target_has_the_instructions_that_the_kernel_may_need(built, device, advised):
    (kernel,) = kernels_in(check(nvcc_fatbin("k", FILL, built), "--device", device, status=1))
    assert re.search(rf"arch=compute_{advised},code=sm_{advised}\b", str(kernel["error"]["fixes"]))


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("sm_61", "6.1"),
        ("5.2", "5.2"),
        ("NVIDIA GeForce GTX 1080 Ti", "6.1"),
        ("Tesla P100-PCIE-16GB", "6.0"),
        ("Tesla K80", "3.7"),
    ],
)
def test_a_gpu_before_turing_has_no_image_in_a_newer_build(name, capability):
    file = nvcc_fatbin("k.fatbin", FILL, "75", "compute_75")
    (kernel,) = kernels_in(check(file, "--device", name, status=1))
    error = kernel["error"]
    assert (error["code"], error["compute_capability"]) == ("NO_KERNEL_IMAGE", capability)


def test_a_launch_on_a_gpu_whose_limits_kiln_lacks_is_not_checked():
    entry = ".visible .entry k() { st.global.u32 [0], 1; ret; }"
    file = write("k.ptx", f".version 8.0\n.target sm_52\n.address_size 64\n{entry}\n")
    (kernel,) = kernels_in(check(file, "--device", "p100", "--block", "32", "--html", "r.html"))
    assert (kernel["status"], kernel["verdicts"][0]["status"]) == ("FROM_PTX", "NOT_CHECKED")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_gpus_may_be_named_as_nvidia_smi_lists_them(line_end):
    file = nvcc_fatbin("k.fatbin", FILL, "80")
    names = line_end.join(["NVIDIA A10", "NVIDIA A10", "NVIDIA L4", ""])
    devices = check(file, "--device", names)["libraries"][0]["devices"]
    assert [each["device"]["name"] for each in devices] == ["A10", "L4"]
    assert [each.device.name for each in kiln.check(file, names).totals] == ["A10", "L4"]


def test_an_archive_that_kiln_does_not_unpack_is_named():
    Path("dist").mkdir()
    file = nvcc_fatbin("dist/k.fatbin", FILL, "80")
    modes = {"a.tar": "w", "a.tar.bz2": "w:bz2", "a.tar.gz": "w:gz", "a.tar.xz": "w:xz"}
    for name, mode in modes.items():
        with tarfile.open(f"dist/{name}", mode) as archive:
            archive.add(file)
    write("dist/b.whl", zipped({"k.fatbin.gz": gzip.compress(file.read_bytes())}))
    assert "not checked: dist/a.tar and 4 more" in cli("check", "dist").stderr
    assert check("dist")["not_unpacked"] == [f"dist/{n}" for n in (*modes, "b.whl/k.fatbin.gz")]


def test_a_check_of_many_files_is_short_and_ends_with_each_gpus_totals():
    entry = ".visible .entry {}() {{ st.global.u32 [0], 1; ret; }}\n"
    for number in range(100):
        kernels = entry.format(f"own_{number}") + entry.format(f"_Z4tileILi{number}EEvv")
        write(f"all/{number}/k.ptx", f".version 8.0\n.target sm_90\n.address_size 64\n{kernels}")
        write(f"all/{number}/cut.fatbin", "")
    printed = cli("check", "all", "--device", "t4,h100", "--accept", "cut.*", status=1)
    lines = printed.stdout.splitlines()
    assert len(lines + printed.stderr.splitlines()) < 60
    assert lines[2] == "  tile in k.ptx: no image: 100 kernels on T4"
    assert lines[-3] == "  more families: 81"
    assert lines[-2].startswith("T4 (sm_75): failed, with 200 gaps; 200 kernels: 0 with a cubin")
    assert lines[-1].startswith("H100 SXM (sm_90): no gaps; 200 kernels: 0 with a cubin, 200 from")
    last = cli("check", "all", "--device", "h100", status=1).stdout.splitlines()[-1]
    assert last.startswith("H100 SXM (sm_90): failed, with 100 files not checked;")


def test_an_accept_may_be_limited_to_some_gpus():
    file = nvcc_fatbin("k@2.fatbin", FILL, "90")

    def failing(*patterns):
        accepts = [f"--accept={pattern}" for pattern in patterns]
        response = check(file, "--device", "t4,a10,a40", *accepts, status=None)
        names = [each["device"]["name"] for each in response["totals"] if each["counts"]["failed"]]
        return names, response["warnings"]

    assert failing("fill@a10") == (["T4", "A40"], [])
    assert failing("*.fatbin@sm_86", "fill@b200") == (["T4"], [])
    assert failing("fill@t4,a40") == (["A10"], [])
    assert failing("k@2.fatbin") == ([], [])
    names, (warning,) = failing("fill@a1000")
    assert len(names) == 3 and "no GPU that Kiln knows" in warning


def test_a_cubin_is_for_one_architecture_if_only_its_header_says_so():
    """As are flashinfer-cubin's, whose note does not repeat the assembler's options."""
    (ptxas,) = Release("12.9").folder.glob("nvidia/*/bin/ptxas")
    write(
        "k.ptx", ".version 8.8\n.target sm_100a\n.address_size 64\n.visible .entry k() { ret; }\n"
    )
    run(ptxas, "-arch", "sm_100a", "k.ptx", "-o", "k.cubin")
    write("k.cubin", Path("k.cubin").read_bytes().replace(b"sm_100a", b"-------"))
    assert check("k.cubin", "--device", "b300", status=1)["libraries"][0]["images"] == ["sm_100a"]


def test_a_kernel_that_the_host_code_never_registers_is_no_gap():
    source = """template <int N> __global__ void k(int* p) { *p = N; }
#if __CUDA_ARCH__ == 750
template __global__ void k<1>(int*);
#else
template __global__ void k<2>(int*);
#endif"""
    codes = [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (75, 80)]
    run(nvcc_path(), *codes, "-c", write("k.cu", source))
    check("k.o", "--device", "a100")
    check("k.o", "--device", "t4", status=1)
    # Who names it means to launch it somehow.
    check("k.o", "--device", "t4,a100", "--kernel", "k<1>", status=1)
