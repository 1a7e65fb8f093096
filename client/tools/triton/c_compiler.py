"""What a C compiler consumes when it builds a shared library: text, programs and libraries."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import struct
import subprocess
import sysconfig
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from _kiln_hook import BASE_DIR, files, paths, sources
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import COMPILER, DERIVED, FILE, OPTION, VARIABLE, Field, each

# Options that name no file for the compiler to read or write, and put no folder into its output.
_KNOWN_OPTION = re.compile(
    r"-[DUILl].+|-O\w*|-W[\w=+-]*|-std=[\w+]+|-m[\w=.+-]+|-shared|-pthread|-w|-g0|-pedantic"
    r"|-f(?!.*(profil|plugin|dump|cover|lto|module|record|stack-usage|branch-prob))[\w+-]+"
    r"|-f(visibility|fp-contract)=\w+"
)
_LINKER_VARIABLES = ("LD_RUN_PATH", "LDEMULATION", "GNUTARGET")
# A file's name in the preprocessor's output.
_LINE_MARKER = re.compile(rb'(\n# \d+ ")([^"<][^"]*)(?=")')
# The marker at the start of a header. For a system header, more flags follow.
_HEADER_MARKER = re.compile(rb'\n# 1 "([^"<][^"]*)" 1(?=\n)')
# The part of an option that is not its value.
_OPTION_NAME = re.compile(r"-O|-g|[^=]*")


def require_known(options: list[str]) -> None:
    for option in options:
        if not _KNOWN_OPTION.fullmatch(option):
            raise NotServed(f"a C module is built with {option}")


def _exported_symbols(path: str) -> str:
    """The linker reads only a shared library's name, symbols and versions. libcuda is 90 MB."""
    # The types of the sections .dynstr, .dynamic, .dynsym, .gnu.version_d and .gnu.version.
    wanted = (3, 6, 11, 0x6FFFFFFD, 0x6FFFFFFF)
    content = sha256()
    with open(path, "rb") as file:
        table, entry_size, count = struct.unpack_from("=Q10xHH", file.read(64), 0x28)
        for index in range(count):
            file.seek(table + index * entry_size)
            kind, offset, size = struct.unpack("=4xI16xQQ", file.read(40))
            if kind in wanted:
                file.seek(offset)
                content.update(file.read(size))
    return content.hexdigest() if count else files.digest(path)


def _link_input(path: str) -> object:
    with open(path, "rb") as file:
        start = file.read(18)
    is_shared_library = start.startswith(files.ELF_MAGIC + b"\2") and start[16:] == b"\3\0"
    if is_shared_library:
        return _exported_symbols(path)
    if start.startswith((files.ELF_MAGIC, b"!<arch>")):
        return files.digest(path)
    if start.startswith(b"!<thin>"):
        raise NotServed("a C module is linked with a thin archive")
    return Path(path).read_text(errors="replace")


def _link_inputs(words: list[str]) -> Iterator[Field]:
    """The files that a linker's command names, and those that its linker scripts name."""
    folders = [word[2:] for word in words if word.startswith("-L")]
    pending, seen = list(words), set()
    for word in pending:
        if word.startswith("-l"):
            names = [word[3:]] if word[2] == ":" else [f"lib{word[2:]}.so", f"lib{word[2:]}.a"]
        else:
            names = [word] if re.search(r"\.(o|a|so[.\d]*)$", word) else []
        candidates = (os.path.join(folder, name) for folder in folders for name in names)
        path = next(filter(os.path.isfile, candidates), None)
        if path is None and word.startswith("-l"):
            raise NotServed(f"Kiln cannot find the library for a C module's {word}")
        if path is not None and path not in seen:
            seen.add(path)
            content = _link_input(path)
            yield FILE, os.path.basename(path), content
            if isinstance(content, str) and "(" in content:
                pending += re.split(r"[\s(),]+", content)


def _ask(*command: str) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(done.stdout + done.stderr).strip()


def toolchain(command: list[str], output: str) -> list[Field]:
    """The programs and libraries that the compiler's driver says that it would use."""
    lines = _ask(*command, "-###").splitlines()
    steps = [shlex.split(line) for line in lines if re.match(r' ["/\w]', line)]
    if not steps:
        raise NotServed(f"{command[0]} does not say which programs it runs")
    programs = [command[0], *(step[0] for step in steps)]
    if os.path.basename(programs[-1]) == "collect2":
        programs.append(_ask(command[0], "-print-prog-name=ld"))
    builds = [files.program(shutil.which(name) or name) for name in programs]
    # A word with a slash is a temporary file, or a path whose effect is keyed in its place.
    # The other words also spell out -march=native.
    words = [[word for word in step if "/" not in word] for step in steps]
    return [
        (COMPILER, "the C compiler", [builds, [line for line in lines if " version " in line]]),
        (DERIVED, "the C compiler's commands", words),
        *_link_inputs([word for word in steps[-1][1:] if word != output]),
        *each(VARIABLE, {name: os.environ.get(name) for name in _LINKER_VARIABLES}),
    ]


def option_hints(options: list[str]) -> list[Field]:
    return [(OPTION, _OPTION_NAME.findall(option)[0], option) for option in options]


def header_hints(preprocessed: bytes) -> list[Field]:
    """A hint for each header, except for the hundreds that belong to the system or to Python."""
    pythons = os.path.basename(sysconfig.get_path("include"))
    hints: list[Field] = []
    for path in map(os.fsdecode, dict.fromkeys(_HEADER_MARKER.findall(preprocessed))):
        if f"/{pythons}/" not in path or path.endswith("/Python.h"):
            hints.append((FILE, os.path.basename(path), sources.content_of(path)))
            hints += sources.place_of(paths.keyed_source(paths.relative(path)))
    return hints


def preprocess(compiler: str, source: str, options: list[str]) -> bytes | None:
    """Returns the preprocessed source, or None if the source has an error."""
    command = [compiler, source, *options, "-E"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if re.search(rb"\.(incbin|include)\b", done.stdout):
        raise NotServed("a C module has assembly that includes a file")
    return None if done.returncode else done.stdout


def files_in(preprocessed: bytes) -> set[str]:
    return {os.fsdecode(name) for _, name in _LINE_MARKER.findall(preprocessed)}


def digest_of(preprocessed: bytes) -> str:
    """With no debug information a header's path matters only where the code asks for it."""
    if BASE_DIR and b"__builtin_FILE" not in preprocessed:
        names = files_in(preprocessed)
        relative = {os.fsencode(name): os.fsencode(paths.relative(name)) for name in names}
        preprocessed = _LINE_MARKER.sub(lambda found: found[1] + relative[found[2]], preprocessed)
    return sha256(preprocessed).hexdigest()
