"""Checks which kernels of a binary or a wheel will run. check.proto describes each field."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ._errors import KernelError
from ._pipe import ask_once
from ._requests import Launch, PathLike, checks, encoded, listed
from ._results import error_in
from ._types import Device, Json, Resources, Verdict, from_json


@dataclass(frozen=True)
class CheckedKernel:
    """The result for one kernel on one GPU."""

    name: str
    display_name: str
    #: "HAS_CUBIN", "FROM_PTX", "NO_IMAGE", "STUB", "DRIVER_TOO_OLD" or "COMPILED_AT_RUN_TIME".
    status: str
    chosen_image: str | None
    #: None unless the kernel has a cubin for this GPU.
    resources: Resources | None
    #: The kernel's gap, which is the reason why it will not run, or None. The error is about the
    #: kernel's status, about a kernel that does nothing, or about its first refused launch.
    error: KernelError | None
    verdicts: Sequence[Verdict]
    warnings: Sequence[str]
    #: True if a pattern in `accept` covers the kernel's gap.
    accepted: bool
    #: True if the baseline has the same gap.
    known: bool
    #: What could not be decided, such as the kernel's dynamic shared memory.
    not_checked: Sequence[str]
    #: The warps, stages and tiles of one of Triton's kernels. Empty for other kernels.
    config: str


@dataclass(frozen=True)
class Counts:
    """The number of kernels with each outcome, on one GPU."""

    cubin: int
    from_ptx: int
    no_image: int
    stubs: int
    driver_too_old: int
    refused: int
    idle: int
    accepted: int
    failed: int
    known: int
    not_checked: int
    compiled_at_run_time: int


@dataclass(frozen=True)
class DeviceCheck:
    """The results on one GPU, for one library or for the whole check."""

    device: Device
    counts: Counts
    #: The driver that the chosen PTX needs, such as "driver R580 or later". Empty if no PTX is
    #: used.
    ptx_needs: str
    kernels: Sequence[CheckedKernel]


@dataclass(frozen=True)
class LibraryCheck:
    """The results for one binary. `error` is set if the binary could not be checked."""

    path: str
    images: Sequence[str]
    devices: Sequence[DeviceCheck]
    error: KernelError | None


@dataclass(frozen=True)
class FamilyGap:
    """Kernels that share a family (a template), a library name and a kind of gap."""

    library: str
    family: str
    gap: str
    #: "NEW", "FIXED", "REMOVED" or "RENAMED". None if there is no baseline.
    change: str | None
    #: The number of kernels, by the GPU's name.
    kernels: Mapping[str, int]


@dataclass(frozen=True)
class Check:
    """The result of `kiln.check`. It is true if the check passed."""

    passed: bool
    libraries: Sequence[LibraryCheck]
    #: The binaries within folders and archives in which no kernel was found.
    none_found: Sequence[str]
    warnings: Sequence[str]
    #: Set if nothing could be checked, or if a launch matches no kernel.
    error: KernelError | None
    #: For each GPU, the counts summed over all libraries. The `kernels` lists here are empty.
    totals: Sequence[DeviceCheck]
    #: The gaps that fail the check, and then what else has changed since the baseline.
    gaps: Sequence[FamilyGap]
    #: The tar files and compressed files that were skipped, since Kiln does not unpack them.
    not_unpacked: Sequence[str]

    def __bool__(self) -> bool:
        return self.passed


def _kernel(found: Json) -> CheckedKernel:
    kernel = found["kernel"]
    return CheckedKernel(
        kernel["name"],
        kernel["display_name"],
        found["status"],
        found.get("chosen_image"),
        from_json(Resources, kernel) if found["status"] == "HAS_CUBIN" else None,
        error_in(found, *found["verdicts"]),
        [from_json(Verdict, verdict) for verdict in found["verdicts"]],
        found["warnings"],
        found["accepted"],
        found["known"],
        found["not_checked"],
        found["config"],
    )


def _device(found: Json) -> DeviceCheck:
    return DeviceCheck(
        from_json(Device, found["device"]),
        from_json(Counts, found["counts"]),
        found["ptx_needs"],
        [_kernel(kernel) for kernel in found["kernels"]],
    )


def _library(found: Json) -> LibraryCheck:
    devices = [_device(each) for each in found["devices"]]
    return LibraryCheck(found["path"], found["images"], devices, error_in(found))


def _gap(found: Json) -> FamilyGap:
    return FamilyGap(
        found["library"],
        found["family"],
        found["gap"],
        None if found["change"] == "CHANGE_UNSPECIFIED" else found["change"],
        {count["gpu"]: count["kernels"] for count in found["counts"]},
    )


def check(
    paths: PathLike | Sequence[PathLike] | bytes,
    devices: Sequence[str | Device] = (),
    *,
    driver: str | int = "",
    launches: Sequence[Launch] = (),
    accept: Sequence[str] = (),
    baseline: PathLike | None = None,
    write_baseline: PathLike | None = None,
) -> Check:
    """Runs `kiln check` on files, folders or one binary's bytes. It needs no daemon and no CUDA.

    Kernels that will not run are reported in the result. Raises a KernelError for an unknown GPU,
    and a ServiceError for a baseline that is damaged or was written for other GPUs, another driver
    or other launches.
    """
    if isinstance(paths, bytes | bytearray | memoryview):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "binary").write_bytes(paths)
            return check(
                f"{folder}/binary",
                devices,
                driver=driver,
                launches=launches,
                accept=accept,
                baseline=baseline,
                write_baseline=write_baseline,
            )
    given = listed(paths)
    if any(isinstance(path, bytes) for path in given):
        raise TypeError("this takes a list of paths, or one binary's bytes by themselves")
    files = [Path(path).absolute() for path in given]
    for file in files:
        file.stat()
    request = {
        "paths": [encoded(os.fsencode(file)) for file in files],
        "driver": str(driver),
        "accept": listed(accept),
        **checks(launches, devices),
    }
    if baseline is not None:
        Path(baseline).stat()
    for name, path in (("baseline", baseline), ("write_baseline", write_baseline)):
        if path is not None:
            request[name] = encoded(os.fsencode(Path(path).absolute()))
    found = ask_once({"check": request})["check"]
    return Check(
        found["passed"],
        [_library(library) for library in found["libraries"]],
        found["none_found"],
        found["warnings"],
        error_in(found, *(verdict for verdict in found["verdicts"] if not verdict["kernel"])),
        [_device(total) for total in found["totals"]],
        [_gap(gap) for gap in found["gaps"]],
        found["not_unpacked"],
    )
