"""nvJitLink with no Kiln in between. As a program, it makes the differential test's calls.

A case is a list of words: options; inputs, perhaps after "file:", "any:" or "unnamed:"; and
"logs", "get" or "complete", for a call made out of turn. It then completes, and gets everything."""

import ctypes
import hashlib
import json
import os
import re
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

KINDS = {".cubin": 1, ".ptx": 2, ".ltoir": 3, ".fatbin": 4, ".o": 5, ".a": 6}
ANY = 10
LOGS = ("ErrorLog", "InfoLog")
BINARIES = ("LinkedCubin", "LinkedPtx", "LinkedLTOIR")


class Link:
    def __init__(self, path, options):
        self.library, self.suffix, self.handle = ctypes.CDLL(path), f"_{path[-2:]}_0", c_void_p()
        self.options = (c_char_p * len(options))(*(option.encode() for option in options))
        self.created = self.function("Create")(byref(self.handle), len(options), self.options)

    def function(self, name):
        return getattr(self.library, f"__nvJitLink{name}{self.suffix}", None)

    def add(self, word):
        how, _, path = word.rpartition(":")
        kind = ANY if how == "any" else KINDS[Path(path).suffix]
        if how == "file":
            return self.function("AddFile")(self.handle, kind, path.encode())
        data, name = Path(path).read_bytes(), None if how == "unnamed" else path.encode()
        return self.function("AddData")(self.handle, kind, data, c_size_t(len(data)), name)

    def get(self, part):
        """With what lies just past its end, which the library may write to."""
        if self.function(f"Get{part}") is None:
            return None
        size = c_size_t(7)
        sized = self.function(f"Get{part}Size")(self.handle, byref(size))
        buffer = ctypes.create_string_buffer(b"#" * (size.value + 8))
        result = self.function(f"Get{part}")(self.handle, buffer)
        if part in BINARIES:
            return [sized, size.value, result, hashlib.sha256(buffer.raw).hexdigest()]
        text, timed = re.subn(r"(time.*?)[\d.]{5,}", r"\1", buffer.raw.decode("latin-1"))
        return [sized, timed or size.value, result, text]


def link_case(path, words):
    link = Link(path, [word for word in words if word.startswith("-")])
    if link.created != 0:
        return [link.created, link.handle and link.get("ErrorLog")]
    seen = []
    for word in (*(word for word in words if not word.startswith("-")), "complete", "get", "logs"):
        if word == "complete":
            seen.append(link.function("Complete")(link.handle))
        elif word in ("get", "logs"):
            seen.append([link.get(part) for part in (LOGS if word == "logs" else BINARIES + LOGS)])
        else:
            seen.append(link.add(word))
    return [*seen, link.function("Destroy")(byref(link.handle))]


if __name__ == "__main__":
    for case in json.loads(sys.argv[2]):
        printed = os.memfd_create("stderr")
        os.dup2(printed, 2)
        outcome = link_case(sys.argv[1], case)
        print(json.dumps([case, outcome, os.pread(printed, 1 << 20, 0).decode()]), flush=True)
