"""The PyTorch and CuPy peers: tensors.py torch|cupy BUFFER_BYTES, then one JSON cell per line.

Views are sliced and destinations allocated before the clock starts. Elements are integers of the
cell's element size, so that random bits compare equal.
"""

import itertools
import json
import math
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

DTYPES = {"uint8": "uint8", "int16": "int16", "int32": "int32", "float32": "int32", "float64": "int64"}
KINDS = ("pageable", "pinned", "device")


class Torch:
    def __init__(self):
        import torch

        self.lib = torch
        self.synchronize = torch.cuda.current_stream().synchronize
        self.permute = torch.permute

    def buffer(self, kind, values):
        device = "cuda" if kind == "device" else "cpu"
        data = self.lib.empty(values.size, dtype=self.lib.uint8, device=device, pin_memory=kind == "pinned")
        return data.copy_(self.lib.from_numpy(values))

    def copier(self, dst, src):
        # Without non_blocking, a copy to or from the host waits for the stream a second time.
        direct = dst.is_cuda or dst.is_contiguous()
        return lambda: dst.copy_(src, non_blocking=direct)

    def to_host(self, array):
        return array.cpu()

    def fill(self, array, value):
        array.fill_(value)

    def zeros(self, count):
        return self.lib.zeros(count, dtype=self.lib.uint8, device="cuda")

    def churner(self, heights, width, uninitialized):
        """The tensor is released as the call returns."""
        torch = self.lib
        make = torch.empty if uninitialized else torch.zeros
        device, dtype = torch.device("cuda"), torch.float32
        row = torch.ones(width, dtype=dtype)

        def call():
            tensor = make((next(heights), width), dtype=dtype, device=device)
            tensor[0].copy_(row, non_blocking=True)
            self.synchronize()

        return call


class CuPy:
    def __init__(self):
        import cupy
        import cupyx

        self.lib = cupy
        self.empty_pinned = cupyx.empty_pinned
        self.synchronize = cupy.cuda.get_current_stream().synchronize
        self.permute = lambda array, axes: array.transpose(axes)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.compile_kernels, set(DTYPES.values())))

    def compile_kernels(self, dtype):
        """CuPy compiles a kernel for each dtype and rank on first use: do that while others start."""
        for rank in (1, 2, 3):
            strided = self.lib.empty((5,) * rank, dtype)[(slice(0, 4, 2),) * rank]
            self.lib.copyto(strided, strided.copy())

    def buffer(self, kind, values):
        if kind == "device":
            return self.lib.asarray(values)
        data = (self.empty_pinned if kind == "pinned" else np.empty)(values.size, np.uint8)
        data[:] = values
        return data

    def copier(self, dst, src):
        """CuPy crosses the link only into a contiguous array."""
        cupy = self.lib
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

    def to_host(self, array):
        return self.lib.asnumpy(array)

    def fill(self, array, value):
        array.fill(value)

    def zeros(self, count):
        return self.lib.zeros(count, np.uint8)


def measure(call, synchronize, budget_ms):
    def once():
        start = time.perf_counter()
        result = call()
        synchronize()
        elapsed = time.perf_counter() - start
        del result  # Releasing what was read is not part of reading it.
        return elapsed * 1000

    once()
    samples, spent, cpu_before = [], 0, time.process_time()
    while spent < budget_ms * (2.5 if len(samples) < 3 else 1) and len(samples) < 20 * budget_ms:
        samples.append(once())
        spent += samples[-1]
    cpu_ms = (time.process_time() - cpu_before) * 1000 / len(samples)
    return {"ms": statistics.median(samples), "cpuMs": cpu_ms}


def time_churn(peer, cell):
    fewest, most = cell["churn"]["rows"]
    heights = itertools.cycle(np.random.default_rng().integers(fewest, most + 1, size=10_000).tolist())
    call = peer.churner(heights, cell["shape"][2], cell["churn"]["uninitialized"])
    # The caching allocator takes a while to gather blocks for every size.
    for _ in range(200):
        call()
    return measure(call, lambda: None, cell["budgetMs"])


def time_cell(peer, buffers, cell):
    if "churn" in cell:
        return time_churn(peer, cell)

    def box(role):
        side = cell[role]
        data = buffers[side["kind"], role].view(getattr(peer.lib, DTYPES[cell["dtype"]]))
        volume = data[: math.prod(side["dims"])].reshape(side["dims"])
        if side["packed"]:
            return volume
        return volume[tuple(slice(at, at + n) for at, n in zip(side["origin"], cell["shape"], strict=True))]

    def timed(call):
        return measure(call, peer.synchronize, cell["budgetMs"])

    dst, src = box("dst"), peer.permute(box("src"), cell["axes"])
    if cell["op"] == "read":
        return timed(lambda: peer.to_host(src))
    if cell["op"] == "fill":
        return timed(lambda: peer.fill(dst, 7))
    if cell["op"] == "alloc":
        count = dst.nbytes
        return timed(lambda: peer.zeros(count))

    peer.fill(dst[-1, -1], 0)
    timing = timed(peer.copier(dst, src))
    if not (peer.to_host(dst[-1, -1]) == peer.to_host(src[-1, -1])).all():
        raise RuntimeError("wrong bytes in the last row")
    return timing


def main(name, byte_length):
    peer = {"torch": Torch, "cupy": CuPy}[name]()
    random = np.random.default_rng().integers(2**64, size=int(byte_length) // 8, dtype=np.uint64).view(np.uint8)
    buffers = {(kind, role): peer.buffer(kind, random) for kind in KINDS for role in ("src", "dst")}
    peer.synchronize()
    print(json.dumps({"version": str(peer.lib.__version__)}), flush=True)
    for line in sys.stdin:
        try:
            answer = time_cell(peer, buffers, json.loads(line))
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
