"""Opens the JSON of `view.exportIpc()` for PyTorch, CuPy or any reader of the CUDA array interface."""

import base64
import contextlib
import ctypes
import json
import types

import numpy

LAZY_ENABLE_PEER_ACCESS = 1
driver = ctypes.CDLL("libcuda.so.1")


class IpcMemHandle(ctypes.Structure):
    _fields_ = [("reserved", ctypes.c_ubyte * 64)]


def call(name, *arguments):
    result = getattr(driver, name)(*arguments)
    if result != 0:
        raise RuntimeError(f"{name} failed with CUresult {result}")


@contextlib.contextmanager
def open_view(text, ordinal=0):
    """Maps the view. On leaving, waits for the GPU so that Node sees every change, and unmaps it."""
    exported = json.loads(text)
    device, context, base = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), ordinal)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    handle = IpcMemHandle.from_buffer_copy(base64.b64decode(exported["handle"]))
    call("cuIpcOpenMemHandle_v2", ctypes.byref(base), handle, LAZY_ENABLE_PEER_ACCESS)

    dtype = numpy.dtype(exported["dtype"]).newbyteorder(exported.get("byteOrder", "little"))
    pointer = base.value + exported["offset"] + exported["elementOffset"] * dtype.itemsize
    interface = {
        "version": 3,
        "shape": tuple(exported["shape"]),
        "strides": tuple(step * dtype.itemsize for step in exported["stride"]),
        "typestr": dtype.str,
        "data": (pointer, False),
    }
    try:
        yield types.SimpleNamespace(pointer=pointer, __cuda_array_interface__=interface)
    finally:
        call("cuCtxSynchronize")
        call("cuIpcCloseMemHandle", base)
