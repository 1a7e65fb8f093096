"""NVRTC with no Kiln in between. As a program, it makes the differential test's calls."""

import ctypes
import hashlib
import json
import re
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

PARTS = ("ProgramLog", "CUBIN", "PTX", "LTOIR", "OptiXIR")
CALLBACK = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


def load(path):
    for builtins in Path(path).parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(path))


def strings(texts):
    return (c_char_p * len(texts))(*(t.encode() if isinstance(t, str) else t for t in texts))


class Program:
    def __init__(self, library, source, name="k.cu", headers=None, expressions=()):
        self.library, self.handle, headers = library, c_void_p(), headers or {}
        texts, names = strings(list(headers.values())), strings(list(headers))
        source, name = strings([source, name])
        assert (
            library.nvrtcCreateProgram(byref(self.handle), source, name, len(names), texts, names)
            == 0
        )
        for expression in expressions:
            assert self.call("AddNameExpression", expression.encode()) == 0

    def call(self, name, *arguments):
        return getattr(self.library, "nvrtc" + name)(self.handle, *arguments)

    def compile(self, options):
        return self.call("CompileProgram", len(options), strings(options))

    def get(self, part):
        size = c_size_t()
        assert self.call(f"Get{part}Size", byref(size)) == 0
        buffer = ctypes.create_string_buffer(size.value)
        assert self.call(f"Get{part}", buffer) == 0
        return buffer.raw

    def lowered(self, expression):
        name = c_char_p()
        result = self.call("GetLoweredName", expression.encode(), byref(name))
        return result, name.value and name.value.decode()

    def outputs(self):
        parts = {part: self.get(part) for part in PARTS}
        # NVRTC before 12.8 numbers the calls across all the compiles of a process.
        parts["PTX"] = re.sub(rb"// callseq \d+", b"", parts["PTX"])
        digests = {part: hashlib.sha256(parts[part]).hexdigest() for part in PARTS}
        return {**digests, "log": self.get("ProgramLog").decode("latin-1")}


def compile_case(library, case):
    expressions = case.get("expressions", [])
    program = Program(library, case["source"], case.get("name"), case.get("headers"), expressions)
    seen = {"result": program.compile(case["options"]), **program.outputs()}
    seen["lowered"] = [program.lowered(expression) for expression in (*expressions, "other")]
    seen["late"] = program.call("AddNameExpression", b"late")
    if hasattr(library, "nvrtcGetPCHCreateStatus"):
        size = c_size_t(1)
        required = program.call("GetPCHHeapSizeRequired", byref(size))
        seen["pch"] = [program.call("GetPCHCreateStatus"), required, size.value]
    if "again" in case:
        seen["again"] = [program.compile(case["again"]), program.outputs()]
    return {**seen, "destroyed": library.nvrtcDestroyProgram(byref(program.handle))}


def misuse(library):
    """The results of calls with wrong arguments or in the wrong order."""
    size, handle, buffer = c_size_t(), c_void_p(), ctypes.create_string_buffer(1 << 16)
    library.nvrtcGetErrorString.restype = c_char_p
    seen = [library.nvrtcGetErrorString(code).decode() for code in (*range(18), 99)]
    seen += [
        library.nvrtcVersion(None, None),
        library.nvrtcGetSupportedArchs(None),
        library.nvrtcCreateProgram(None, b"", None, 0, None, None),
        library.nvrtcCreateProgram(byref(handle), b"", None, -1, None, None),
        library.nvrtcCreateProgram(byref(handle), b"", None, 1, None, None),
        library.nvrtcDestroyProgram(None),
        library.nvrtcCompileProgram(None, 0, None),
    ]
    major, minor = c_int(), c_int()
    library.nvrtcVersion(byref(major), byref(minor))
    # Earlier releases crash on these.
    checks_expressions = (major.value, minor.value) >= (12, 2)
    if checks_expressions:
        seen += [library.nvrtcAddNameExpression(None, b"k")]
    program = Program(library, "template <int> __global__ void k() {}", expressions=["k<1>"])
    for _ in ("before the compile", "after it"):
        for part in PARTS:
            seen += [program.call(f"Get{part}Size", None), program.call(f"Get{part}", None)]
            seen += [getattr(library, f"nvrtcGet{part}Size")(None, byref(size))]
            seen += [getattr(library, f"nvrtcGet{part}")(None, buffer), len(program.get(part))]
        seen += [program.lowered("k<1>")]
        if checks_expressions:
            seen += [program.call("GetLoweredName", None, byref(handle))]
            seen += [program.call("AddNameExpression", None)]
        seen += [program.compile(["-arch=sm_80"])]
    if not hasattr(library, "nvrtcSetFlowCallback"):
        return seen
    cancelled, cancel = Program(library, "__global__ void k() {}"), CALLBACK(lambda *_: 1)
    return [*seen, cancelled.call("SetFlowCallback", cancel, None), cancelled.compile([])]


if __name__ == "__main__":
    nvrtc = load(sys.argv[1])
    cases = json.loads(Path(sys.argv[2]).read_text())
    seen = [misuse(nvrtc) if case == "misuse" else compile_case(nvrtc, case) for case in cases]
    print(json.dumps(seen))
