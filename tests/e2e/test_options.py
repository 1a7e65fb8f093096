"""The option table, held against this release's nvrtc.h."""

import re

import pytest
from harness import EMPTY_KERNEL, RELEASE, code_of, proto, request

pytestmark = pytest.mark.compat

# Kiln refuses these by name, and says what to do instead.
REFUSED = re.compile(r"pch|tile|simt|optix|time|bundled")
VALUES = {
    "--gpu-architecture": "sm_80",
    "--ptxas-options": "-v",
    "--warning-as-error": "all-warnings",
    "--dopt": "on",
    "--frandom-seed": "1",
}


def documented_options():
    """Each spelling of each option, with a value if it takes one."""
    header = (RELEASE.library.parent.parent / "include/nvrtc.h").read_text()
    text = header[header.index("Supported Compile Options") :].replace("\\c ", "")
    for name, rest, short in re.findall(r"- (--[\w-]+)([^(\n]*)(?:[\s*]*\((-[\w-]+))?", text):
        value = VALUES.get(name, "1" if rest.startswith("=") else None)
        for spelling in filter(None, (name, short)):
            yield name, spelling if value is None else f"{spelling}={value}"


def test_each_documented_option_reaches_nvrtc_or_is_refused_by_name(daemon):
    options = sorted(set(documented_options()))
    assert len(options) > 70
    for name, option in options:
        for strict in (False, True):
            given = ["-arch=sm_80", option]
            asked = request(EMPTY_KERNEL, program={"options": given}, strict=strict)
            (explained,) = daemon.stub.Explain(asked).explanations
            if REFUSED.search(name) and name != "--dlink-time-opt":
                assert explained.error.code == proto().INVALID_OPTION, option
                assert "cannot be honoured" in explained.error.message, option
            else:
                assert not explained.HasField("error"), (option, explained.error)
                assert not explained.diagnostics, (option, explained.diagnostics)


@pytest.mark.parametrize(
    ("options", "since"),
    [
        (["-Werror=all-warnings"], (13, 1)),
        (["-Werror", "cross-execution-space-call,all-warnings"], (13, 1)),
        (["-Wconversion", "--Werror=conversion", "--diag-suppress=177"], (13, 4)),
    ],
)
def test_warnings_are_errors_where_nvrtc_has_that_option(daemon, options, since):
    source = "__global__ void k(long long n, int* p) { int unused; *p = n; }"
    result = daemon.compile(source, program={"options": options})
    if since <= RELEASE.version:
        assert code_of(result) == "COMPILE_FAILED"
    else:
        assert code_of(result) is None and "dropped" in result.diagnostics[0].message


def test_every_target_that_is_listed_compiles(daemon):
    (toolchain,) = daemon.json("targets")["toolchains"]
    asked = proto().CompileRequest(program={"source": EMPTY_KERNEL}, targets=toolchain["targets"])
    for result in daemon.stub.Compile(asked).results:
        assert code_of(result) is None, result.error
        assert (result.artifact.target, len(result.artifact.kernels)) == (result.target, 1)
