"""Serves the compile of a module's CUDA source.

Warp generates that source and asks its own cache, as it does without Kiln. A hit writes the cubin,
the PTX or the LTO IR, so Warp then fills its own cache.
"""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from _kiln_hook import files, keys
from _kiln_hook.entries import NotServed, Outputs
from _kiln_hook.patching import Call, wrap

from . import library, tool
from .headers import Headers, Text

# The arguments of `build_cuda` that go into the key as they are, and what the user calls each.
_OPTIONS = {
    "config": "mode",
    "optimization_level": "optimization_level",
    "verify_fp": "verify_fp",
    "fast_math": "fast_math",
    "fuse_fp": "fuse_fp",
    "lineinfo": "lineinfo",
    "use_precompiled_headers": "use_precompiled_headers",
}
_OTHER_ARGUMENTS = (
    *("cu_path", "arch", "arch_suffix", "output_path", "pch_dir", "extra_include_dirs"),
    *("ltoirs", "fatbins", "compile_time_trace", "llvm_cuda"),
)
# A module's source is named wp_MODULE_HASH.cu.
_AROUND_NAME = re.compile(r"^wp_|(_[0-9a-f]{7})?\.(cu|cpp)$")
# Above each function, a comment says where its Python source is. No output holds that comment.
_PLACE_COMMENT = re.compile(rb"\n// [^\n\r*]+\.py:\d+\n(?=static )")

# The first text that this process has met at each path.
_first_texts: dict[str, Text | None] = {}


def _name_of(source: str) -> str:
    return _AROUND_NAME.sub("", os.path.basename(source))


def _require_served(call: Call) -> None:
    library.require_on()
    if call["compile_time_trace"]:
        raise NotServed("Warp has been told to time its compiles", "switched_off")
    if call["llvm_cuda"]:
        raise NotServed("llvm_cuda makes Warp compile with its own clang")
    # Warp's library may then print a warning, which a hit could not repeat.
    if call["config"] == "debug" and (call["ltoirs"] or call["fatbins"]):
        raise NotServed("the module is linked with MathDx in debug mode")


class _Compile:
    def __init__(self, build: Any, call: Call) -> None:
        self._build, self._call = build, call
        self.output = Path(call["output_path"])
        self._source_name = os.path.basename(call["cu_path"])
        self.name = _name_of(call["cu_path"])
        self._native = os.path.join(build.warp_home, "native")
        try:
            extra_folders = build._get_extra_include_dirs(call["extra_include_dirs"])
        except ValueError:
            raise NotServed("an include folder is not there", "compile_failed") from None
        self._folders = [self._native, *extra_folders]
        self._headers = self._read()
        self._texts = {path: text for path, text in self._headers.texts.items() if text}
        self._users_texts = {
            path: text for path, text in self._texts.items() if not self._is_warps(path)
        }
        # Warp's own headers give their paths only in the checks of these modes.
        self._may_hold_paths = (
            call["config"] == "debug"
            or call["lineinfo"]
            or call["verify_fp"]
            or self.output.suffix == ".ltoir"
            or any(text.asks_for_path for text in self._users_texts.values())
            or self._headers.source.asks_for_path
        )

    def _is_warps(self, path: str) -> bool:
        return path.startswith(self._native + os.sep)

    def _read(self) -> Headers:
        source = Path(self._call["cu_path"]).read_bytes()
        return Headers(_PLACE_COMMENT.sub(b"\n\n", source), self._folders)

    def require_fresh_headers(self) -> None:
        """Raises NotServed if a header has changed and precompiled headers are in use.

        NVRTC keeps its precompiled headers for the whole process, and can miss an edit.
        """
        texts = self._headers.texts
        changed = [
            path for path in texts if _first_texts.setdefault(path, texts[path]) != texts[path]
        ]
        if changed and self._call["use_precompiled_headers"]:
            raise NotServed(f"{changed[0]} has changed since this process first compiled with it")

    def fields(self) -> list[keys.Field]:
        call = self._call
        linked = [
            [hashlib.sha256(content).hexdigest() for content in call[kind] or ()]
            for kind in ("ltoirs", "fatbins")
        ]
        own_headers = [text.digest for path, text in self._texts.items() if self._is_warps(path)]
        fields: list[keys.Field] = [
            (keys.SOURCE, self.name, self._headers.source.digest),
            (keys.DERIVED, "the source's name", self._source_name),
            (keys.DERIVED, "the search for headers", self._headers.found),
            *((keys.FILE, os.path.basename(p), t.digest) for p, t in self._users_texts.items()),
            (keys.FILE, "the code that is linked in", linked),
            (keys.GPU, "the GPU", f"{call['arch']}{call['arch_suffix']}"),
            (keys.OPTION, "the kind of output", self.output.suffix),
            *((keys.OPTION, shown, call[name]) for name, shown in _OPTIONS.items()),
            *library.fields(files.digest(self._build.__file__), own_headers),
        ]
        if self._may_hold_paths:
            fields.append((keys.PATH, "the working directory", os.getcwd()))
            fields.append((keys.PATH, "the include folders", self._folders))
        return fields

    def run(self) -> Outputs:
        self._call()
        code = self.output.read_bytes()
        if self._read().found != self._headers.found:
            raise NotServed("a header changed during the compile")
        if not self._may_hold_paths:
            for folder in map(os.fsencode, {*map(os.path.dirname, self._texts)}):
                # PTX spells a string as the numbers of its bytes.
                if folder in code or ", ".join(map(str, folder)).encode() in code:
                    raise NotServed("the code holds the path of a header")
        return {"code": code}


def patch_build(build: Any) -> None:
    @wrap(tool, build, "build_cuda", *_OPTIONS, *_OTHER_ARGUMENTS)
    def _(call: Call) -> None:
        _require_served(call)
        compile = _Compile(build, call)
        compile.require_fresh_headers()
        outputs = tool.get_or_make(compile.name, compile.fields(), compile.run)
        compile.output.write_bytes(outputs["code"])

    # Warp's clang prints its warnings straight to the terminal, so a hit could not repeat them.
    @wrap(tool, build, "build_cpu", "cpp_path", any_arguments=True)
    def _(call: Call) -> Any:
        with tool.scope(_name_of(call["cpp_path"])):
            tool.fall_back("Kiln does not serve modules for the CPU")
            return call()
