"""safetensors, NumPy and tensorstore, between a file and a PyTorch tensor on the device.

Each call opens the file anew, as the library's does. Of a peer's ways to do a cell, the fastest counts.
"""

import functools
import os
from pathlib import Path

import numpy as np
import torch
from tensors import random_bytes, slices_of
from timing import fastest, measure
from torch_device import TorchDevice


def evict(path):
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class FilePeer(TorchDevice):
    """A loader returns the tensor on the device."""

    def __init__(self, device, version):
        super().__init__(device)
        self.version = version

    def time(self, cell):
        return (self.time_save if cell["src"]["kind"] == "device" else self.time_load)(cell, cell["file"]["path"])

    def time_load(self, cell, path):
        dtype = getattr(torch, cell.get("convert", cell)["dtype"])
        dst, pinned = (self.empty(kind, cell["shape"], dtype) for kind in ("device", "pinned"))
        expected = torch.tensor(cell["file"]["ending"], dtype=getattr(torch, cell["dtype"])).to(dtype)
        before = functools.partial(evict, path) if cell["file"].get("cold") else None

        def time_way(load):
            loaded = {}
            dst.zero_()
            pinned.zero_()
            self.synchronize()
            timing = measure(lambda: loaded.update(tensor=load()), self.synchronize, cell["budgetMs"], before)
            if not torch.equal(loaded["tensor"][-1, -1, -len(expected) :].cpu(), expected):
                raise RuntimeError("wrong values at the end of the last row")
            return timing

        return fastest(map(time_way, self.loaders(cell, path, dst, pinned)))

    def time_save(self, cell, path):
        src, pinned = (self.empty(kind, cell["shape"], getattr(torch, cell["dtype"])) for kind in ("device", "pinned"))
        plane = torch.from_numpy(random_bytes(src[0].nbytes)).view(src.dtype).view(src.shape[1:])
        src.copy_(plane.to(self.device))
        self.synchronize()
        remove = functools.partial(Path(path).unlink, missing_ok=True)
        timing = measure(lambda: self.save(path, pinned.copy_(src)), self.synchronize, cell["budgetMs"], remove)
        if os.path.getsize(path) < src.nbytes:
            raise RuntimeError("the file is too short")
        remove()
        return timing


class Safetensors(FilePeer):
    def __init__(self, device, _byte_length):
        import safetensors.torch

        super().__init__(device, safetensors.__version__)
        self.lib = safetensors

    def loaders(self, cell, path, dst, pinned):
        is_whole, box = cell["shape"] == cell["src"]["dims"], slices_of(cell, "src")

        def read(device, **options):
            with self.lib.safe_open(path, "pt", device, **options) as file:
                return file.get_tensor("volume") if is_whole else file.get_slice("volume")[box]

        yield lambda: dst.copy_(pinned.copy_(read("cpu")), non_blocking=True)
        # For a slice, this backend reads the whole tensor.
        if is_whole:
            yield lambda: read(self.device, backend="pread").to(dst.dtype)
        # Mapped, as above, so a disk would set the same pace. On the CPU it would be the mapping, and no copy.
        if not cell["file"].get("cold"):
            yield lambda: read(self.device).to(dst.dtype, copy=not self.is_gpu).contiguous()

    def save(self, path, tensor):
        self.lib.torch.save_file({"volume": tensor}, path)


class NumPy(FilePeer):
    def __init__(self, device, _byte_length):
        super().__init__(device, np.__version__)

    def loaders(self, cell, path, dst, pinned):
        def load():
            # PyTorch wants a writable array, which a private mapping is.
            mapped = np.memmap(path, cell["dtype"], "c", cell["file"]["byteOffset"], tuple(cell["src"]["dims"]))
            return dst.copy_(pinned.copy_(torch.from_numpy(mapped[slices_of(cell, "src")])), non_blocking=True)

        yield load

    def save(self, path, tensor):
        np.save(path, tensor.numpy())


class TensorStore(FilePeer):
    def __init__(self, device, _byte_length):
        from importlib.metadata import version

        import tensorstore

        super().__init__(device, version("tensorstore"))
        self.lib = tensorstore

    def loaders(self, _cell, path, dst, pinned):
        def store():
            return self.lib.open({"driver": "zarr", "kvstore": {"driver": "file", "path": path}}, read=True).result()

        def into_pinned():
            self.lib.array(pinned.numpy(), copy=False, write=True).write(store()).result()
            return dst.copy_(pinned, non_blocking=True)

        yield into_pinned
        yield lambda: dst.copy_(torch.from_numpy(store().read().result()))
