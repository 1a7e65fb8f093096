"""Calls of the driver, for the programs that the tests of `kiln run --as` run. Each call that a
GPU may refuse prints its result."""

import ctypes
from ctypes import byref, c_int, c_uint, c_void_p
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")


class Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int64), ("value", c_uint * 16))


class Config(ctypes.Structure):
    _fields_ = (
        *(("sizes", c_uint * 7), ("stream", c_void_p)),
        *(("attributes", ctypes.POINTER(Attribute)), ("count", c_uint)),
    )


class KernelNode(ctypes.Structure):
    _fields_ = (("function", c_void_p), ("sizes", c_uint * 7), ("rest", c_void_p * 4))


class AnyNode(ctypes.Structure):
    _fields_ = (("type", c_int * 4), ("kernel", KernelNode))


def read(function, *arguments):
    value = c_int()
    assert function(byref(value), *arguments) == 0
    return value.value


def entry_point(name, version=12000, flags=0):
    """As the runtime finds it."""
    address = c_void_p()
    cuda.cuGetProcAddress_v2(name.encode(), byref(address), version, ctypes.c_uint64(flags), None)
    return ctypes.CFUNCTYPE(c_int)(address.value or 0)


def kernel(image, name, library=False):
    """From bytes or a file. Exits if the load fails."""
    image = image if isinstance(image, bytes) else Path(image).read_bytes()
    module, handle = c_void_p(), c_void_p()
    load, look_up = cuda.cuModuleLoadData, cuda.cuModuleGetFunction
    if library:
        load, look_up = cuda.cuLibraryLoadData, cuda.cuLibraryGetKernel
    if result := load(byref(module), image):
        print(result)
        raise SystemExit(1)
    assert look_up(byref(handle), module, name.encode()) == 0
    return handle


def opt_in(handle, shared):
    print(cuda.cuFuncSetAttribute(handle, 8, shared))


def launch(handle, grid=1, block=32, shared=0, call=cuda.cuLaunchKernel):
    print(call(handle, grid, 1, 1, block, 1, 1, shared, None, None, None))


def launch_in_clusters(handle, blocks):
    cluster = Attribute(4, (blocks, 1, 1))
    config = Config((blocks, 1, 1, 32, 1, 1, 0), None, ctypes.pointer(cluster), 1)
    print(cuda.cuLaunchKernelEx(byref(config), handle, None, None))


def add_nodes(handle, shared):
    node = KernelNode(handle, (1, 1, 1, 32, 1, 1, shared))
    print(cuda.cuGraphAddKernelNode_v2(None, None, None, 0, byref(node)))
    print(cuda.cuGraphAddNode_v2(None, None, None, None, 0, byref(AnyNode(kernel=node))))
