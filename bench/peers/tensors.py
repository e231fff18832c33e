"""What the PyTorch and CuPy peers share.

Views are sliced and destinations allocated before the clock starts. Unless they are converted, elements are integers
of the cell's element size, so that random bits compare equal.
"""

import itertools
import math

import numpy as np
from timing import fastest, measure

INTEGERS = {"uint8": "uint8", "int16": "int16", "int32": "int32", "float32": "int32", "float64": "int64"}


def random_bytes(count):
    """As in bench/buffers.ts."""
    words = np.random.default_rng().integers(2**64, size=count // 8, dtype=np.uint64).view(np.uint32)
    words &= 0x83FFFFFF
    words |= 0x40000000
    return words.view(np.uint8)


def slices_of(cell, role):
    side = cell[role]
    steps = side.get("steps", [1, 1, 1])
    return tuple(slice(at, at + n * by, by) for at, n, by in zip(side["origin"], cell["shape"], steps, strict=True))


class TensorPeer:
    # The buffers that are filled at the start. Others are when a cell needs them.
    kinds = ("pageable", "pinned", "device")

    def __init__(self, byte_length):
        self.version = self.lib.__version__
        self.random = random_bytes(byte_length)
        self.buffers = {key: self.buffer(key[0], self.random) for key in itertools.product(self.kinds, ("src", "dst"))}
        self.synchronize()

    def box(self, cell, role, dtype):
        side = cell[role]
        key = side["kind"], role
        if key not in self.buffers:
            self.buffers[key] = self.buffer(side["kind"], self.random)
        volume = self.buffers[key].view(getattr(self.lib, dtype))[: math.prod(side["dims"])].reshape(side["dims"])
        return volume if side["packed"] or "pad" in cell else volume[slices_of(cell, role)]

    def timed(self, cell, call):
        return measure(call, self.synchronize, cell["budgetMs"])

    def time(self, cell):
        if "churn" in cell:
            return self.time_churn(cell)
        dst, src = (self.box(cell, role, INTEGERS[cell["dtype"]]) for role in ("dst", "src"))
        permuted = self.permute(src, cell["axes"])
        if cell["op"] == "read":
            return self.timed(cell, self.reader(permuted))
        if cell["op"] == "fill":
            return self.timed(cell, lambda: self.fill(dst, 7))
        if cell["op"] == "alloc":
            count = dst.nbytes
            return self.timed(cell, lambda: self.zeros(count))

        def check():
            if not (self.to_host(dst[-1, -1]) == self.to_host(permuted[-1, -1])).all():
                raise RuntimeError("wrong bytes in the last row")

        return self.time_best(cell, self.copiers(cell, dst, src), dst[-1, -1], check)

    def time_best(self, cell, calls, checked, check):
        timings = []
        for call in calls:
            self.fill(checked, 0)
            timings.append(self.timed(cell, call))
            check()
        return fastest(timings)

    def time_churn(self, cell):
        fewest, most = cell["churn"]["rows"]
        heights = itertools.cycle(np.random.default_rng().integers(fewest, most + 1, size=10_000).tolist())
        call = self.churner(heights, cell["shape"][2], cell["churn"]["uninitialized"])
        # The caching allocator takes a while to gather blocks for every size.
        for _ in range(200):
            call()
        return measure(call, lambda: None, cell["budgetMs"])
