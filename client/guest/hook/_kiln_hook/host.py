"""Properties of this machine that an entry depends on, but that frameworks do not key."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import platform
import re
import sys
import sysconfig


@functools.cache
def python_abi() -> list[str]:
    return [sysconfig.get_config_var("SOABI"), platform.machine(), *platform.libc_ver()]


@functools.cache
def instruction_sets() -> list[str]:
    """The CPU flags that affect generated code. Other flags vary with microcode and hypervisor."""
    wanted = r"s?sse|avx|amx|fma|f16c|bmi|gfni|vaes|vpclmul|asimd|sve|sme|bf16|i8mm|fphp"
    try:
        with open("/proc/cpuinfo") as lines:
            flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        return [platform.node()]
    return sorted(flag for flag in flags.split() if re.match(wanted, flag))


@functools.cache
def gpu_model(ordinal: int) -> str | None:
    """Returns a GPU's name and SM count, which MIG changes, or None if CUDA is not in use."""
    multiprocessor_count = 16
    try:
        cuda = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None
    device, count, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if (
        cuda.cuDeviceGet(ctypes.byref(device), ordinal)
        or cuda.cuDeviceGetName(name, ctypes.c_int(len(name)), device)
        or cuda.cuDeviceGetAttribute(ctypes.byref(count), multiprocessor_count, device)
    ):
        return None
    return f"{name.value!r} {count.value}"


def current_gpu_name() -> str:
    """The name of this thread's GPU, which is empty if CUDA is not in use."""
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    with contextlib.suppress(OSError):
        cuda = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        if cuda.cuCtxGetDevice(ctypes.byref(device)) == 0:
            cuda.cuDeviceGetName(name, ctypes.c_int(len(name)), device)
    return name.value.decode(errors="replace")


def in_process_group() -> bool:
    """Whether this process is a torch.distributed rank.

    A rank may wait for its peers, and so must not hold a lease.
    """
    is_initialized = getattr(sys.modules.get("torch.distributed"), "is_initialized", None)
    return bool(is_initialized and is_initialized())
