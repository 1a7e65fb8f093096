"""`kiln run --as` in front of NVIDIA's own driver library, which finds functions with no GPU.

Nothing here calls cuInit, which as root would leave a device file in /dev.
"""

import os
import re

import pytest
from fake_driver.emulated import driver_log, gaps, play  # noqa: F401
from harness import BUILD, Release, missing_tool, run


@pytest.fixture
def driver():
    """A line that loads the real library first. Only `kiln run` itself then has the fake driver."""
    if not os.environ.get("KILN_TEST_DRIVER"):
        missing_tool(
            "the driver is missing; ./dev test installs it if there is micromamba or conda"
        )
    return f'import ctypes; ctypes.CDLL("{os.environ["KILN_TEST_DRIVER"]}")'


def test_each_version_of_a_wrapped_function_gets_the_wrapper_of_the_drivers_symbol(driver):
    exported = run("nm", "-D", "--defined-only", BUILD / "lib/kiln/libkiln_emulate.so").stdout
    wrapped = {symbol.partition("_")[0] for symbol in re.findall(r" (cu\w+)", exported)}
    (header,) = Release("current").folder.glob("nvidia/*/include/cudaTypedefs.h")
    found = re.findall(r"\*PFN_(cu[^_]+)_v(\d+)(_ptsz)?\)", header.read_text())
    versions = [(name, int(version), 2 if ptsz else 0) for name, version, ptsz in found]
    versions = [each for each in versions if each[0] in wrapped]
    script = f"""for name, version, flags in {versions}:
    address, place = entry_point(name, version, flags), (ctypes.c_char_p * 4)()
    if ctypes.CDLL(None).dladdr(address, place):
        print(Path(place[0].decode()).name.partition(".")[0], place[2].decode())"""
    printed, _ = play("l40s", script, before=driver, status=3)
    plain = run("python", "job.py").stdout.split()
    assert len(plain) > 2 * len(wrapped) and set(plain[::2]) == {"libcuda"}
    assert (set(printed[::2]), printed[1::2]) == ({"libkiln_emulate"}, plain[1::2])
