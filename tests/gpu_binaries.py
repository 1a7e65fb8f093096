"""Makes the binaries that `kiln check` is tried on, with NVIDIA's own tools."""

import io
import json
import re
import zipfile
from pathlib import Path

from harness import cli, run, write
from nvcc_run import nvcc_path

FILL = 'extern "C" __global__ void fill(int* p) { *p = 1; }\n'


def image(daemon, name, source=FILL, stem="k"):
    """The file of "sm_90a", "compute_80", or "compute_80@9.3" with that PTX version."""
    target, _, version = name.partition("@")
    path = Path(f"{stem}.{name}.{'ptx' if target.startswith('compute') else 'cubin'}")
    if not path.exists():
        daemon.cli("compile", write(f"{stem}.cu", source), "-t", target, "-o", path, status=None)
        if version:
            path.write_text(re.sub(r"\.version \S+", f".version {version}", path.read_text()))
    return path


def fatbin(daemon, path, names, *flags, **program):
    images = []
    for name in names:
        kind, sm = re.match(r"(sm|compute)_(\w+)", name).groups()
        file = image(daemon, name, **program)
        images.append(f"--image3=kind={'elf' if kind == 'sm' else 'ptx'},sm={sm},file={file}")
    run(nvcc_path().with_name("fatbinary"), f"--create={path}", *flags, *images)
    return Path(path)


def nvcc_fatbin(path, source, *words):
    """Each word is a cubin's architecture such as "90a", PTX such as "compute_80", or a flag."""

    def flag(word):
        sm = word.removeprefix("compute_")
        code = word if word != sm else f"sm_{sm}"
        return word if word.startswith("-") else f"-gencode=arch=compute_{sm},code={code}"

    run(nvcc_path(), "-fatbin", write("source.cu", source), *map(flag, words), "-o", path)
    return Path(path)


def zipped(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in members.items():
            opened.writestr(name, content)
    return archive.getvalue()


def check(*arguments, status=0, **settings):
    """With no daemon in reach."""
    nowhere = {"KILN_SERVER": "unix:nowhere"}
    return json.loads(
        cli("check", *arguments, "--json", status=status, env=nowhere, **settings).stdout
    )


def kernels_in(response):
    return [
        kernel
        for library in response["libraries"]
        for device in library["devices"]
        for kernel in device["kernels"]
    ]
