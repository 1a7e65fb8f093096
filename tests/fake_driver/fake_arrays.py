"""Arrays of each protocol on the fake driver's GPUs, and the calls that capture a graph."""

import contextlib
import ctypes
import struct
import sys
import types

import numpy

driver = ctypes.CDLL("libcuda.so.1")
HOST = -1


def address_on(device):
    """Its low half is the float 4, which the driver logs as a launch's first argument."""
    return (device + 1) << 40 | struct.unpack("I", struct.pack("f", 4))[0]


class Interface:
    """Has nothing but the CUDA Array Interface."""

    def __init__(self, device, stream=None, shape=(8, 32), typestr="<f4", strides=None):
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (address_on(device), False),
            "shape": shape,
            "typestr": typestr,
            "strides": strides,
            "stream": stream,
        }


class Strided(Interface):
    """Also has the attributes of a NumPy array."""

    def __init__(self, device, dtype="f4", shape=(8, 32), strides=(128, 4)):
        self.dtype, self.shape, self.strides = numpy.dtype(dtype), shape, strides
        self.itemsize = self.dtype.itemsize
        super().__init__(device, None, shape, self.dtype.str, strides)


class Exported:
    """Has nothing but DLPack. The capsule is NumPy's, with the address of a GPU."""

    def __init__(self, device, like):
        self.device, self.streams = device, []
        described = {**like.__array_interface__, "data": (address_on(device), False)}
        self.view = numpy.asarray(types.SimpleNamespace(__array_interface__=described))

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.view.__dlpack__()


def install_frameworks(torch_stream, cupy_stream):
    """Returns the two array types. On GPU N, a framework's current stream is the given one + N."""

    class Tensor:
        is_cuda = True

        def __init__(self, device):
            self.device = types.SimpleNamespace(index=device)

        def data_ptr(self):
            return address_on(self.device.index)

    class Array:
        def __init__(self, device):
            self.device = types.SimpleNamespace(id=device)
            self.data = types.SimpleNamespace(ptr=address_on(device))

    def current(first):
        return lambda device: first and first + max(device or 0, 0)

    namespace = types.SimpleNamespace
    cuda = namespace(is_initialized=lambda: True, current_stream=current(torch_stream))
    sys.modules["torch"] = namespace(Tensor=Tensor, cuda=cuda)
    cuda = namespace(get_current_stream=current(cupy_stream))
    sys.modules["cupy"] = namespace(ndarray=Array, cuda=cuda)
    return Tensor, Array


@contextlib.contextmanager
def capture(stream):
    """Yields a graph, for `driver.cuGraphLaunch`."""
    graph = ctypes.c_void_p()
    driver.cuStreamBeginCapture_v2(ctypes.c_void_p(stream))
    yield graph
    driver.cuStreamEndCapture(ctypes.c_void_p(stream), ctypes.byref(graph))
