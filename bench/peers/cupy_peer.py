"""CuPy's ordinary copy calls."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import cupyx
import numpy as np
from tensors import INTEGERS, TensorPeer


def compile_kernels(dtype):
    """CuPy compiles a kernel for each dtype and rank on first use: do that while others start."""
    for rank in (1, 2, 3):
        strided = cupy.empty((5,) * rank, dtype)[(slice(0, 4, 2),) * rank]
        cupy.copyto(strided, strided.copy())


def copier(dst, src):
    """CuPy crosses the link only into a contiguous array."""
    if isinstance(dst, np.ndarray):
        if dst.flags.c_contiguous:
            return lambda: src.get(out=dst)
        dense = np.empty(dst.shape, dst.dtype)
        return lambda: np.copyto(dst, src.get(out=dense))
    if not isinstance(src, np.ndarray):
        return lambda: cupy.copyto(dst, src)
    if dst.flags.c_contiguous:
        return lambda: dst.set(src)
    dense = cupy.empty(dst.shape, dst.dtype)
    return lambda: (dense.set(src), cupy.copyto(dst, dense))


class CuPy(TensorPeer):
    lib = cupy

    def __init__(self, _device, byte_length):
        self.synchronize = cupy.cuda.get_current_stream().synchronize
        with ThreadPoolExecutor() as pool:
            list(pool.map(compile_kernels, set(INTEGERS.values())))
        super().__init__(byte_length)

    def buffer(self, kind, values):
        if kind == "device":
            return cupy.asarray(values)
        data = (cupyx.empty_pinned if kind == "pinned" else np.empty)(values.size, np.uint8)
        data[:] = values
        return data

    def permute(self, array, axes):
        return array.transpose(axes)

    def copiers(self, cell, dst, src):
        return [copier(dst, src.transpose(cell["axes"]))]

    def reader(self, array):
        return lambda: cupy.asnumpy(array)

    def to_host(self, array):
        return cupy.asnumpy(array)

    def fill(self, array, value):
        array.fill(value)

    def zeros(self, count):
        return cupy.zeros(count, np.uint8)
