"""PyTorch in three ways: eagerly, through a reused pinned tensor, and compiled."""

import functools
import itertools
import json

import torch
from tensors import TensorPeer
from torch_device import TorchDevice
from torch_steps import check_conversion, step_of


def hop(dst, src):
    # The next hop may read the host's bytes at once.
    return functools.partial(dst.copy_, src, non_blocking=dst.is_cuda)


class Eager(TensorPeer, TorchDevice):
    lib = torch
    permute = staticmethod(torch.permute)

    def __init__(self, device, byte_length):
        TorchDevice.__init__(self, device)
        TensorPeer.__init__(self, byte_length)

    def buffer(self, kind, values):
        return self.empty(kind, values.size, torch.uint8).copy_(torch.from_numpy(values))

    def time(self, cell):
        if "convert" not in cell:
            return super().time(cell)
        dst, src = self.box(cell, "dst", cell["convert"]["dtype"]), self.box(cell, "src", cell["dtype"])
        return self.time_best(cell, self.copiers(cell, dst, src), dst, lambda: check_conversion(cell, dst, src))

    def copiers(self, cell, dst, src):
        if "convert" in cell:
            return self.chains(cell, dst, src, link=[])
        # Without non_blocking, a copy to or from the host waits for the stream a second time.
        direct = dst.is_cuda or dst.is_contiguous()
        permuted = src.permute(cell["axes"])
        return [lambda: dst.copy_(permuted, non_blocking=direct)]

    def chains(self, cell, dst, src, link):
        """The work is done on the device, and also tried on the host where fewer bytes would cross."""
        yield self.chain_on_device(cell, dst, src, link)
        ends = cell["src"]["kind"], cell["dst"]["kind"]
        is_down = ends[0] == "device"
        on_device, on_host = (src, dst) if is_down else (dst, src)
        if ends[0] != ends[1] and on_device.itemsize < on_host.itemsize:
            yield self.chain(cell, dst, src, link or ["pageable"], works_first=not is_down)

    def chain_on_device(self, cell, dst, src, link):
        if cell["src"]["kind"] == cell["dst"]["kind"]:
            return self.work(cell, dst, src)
        if cell["src"]["kind"] == "device":
            return self.chain(cell, dst, src, ["device", *link], works_first=True)
        return self.chain(cell, dst, src, [*link, "device"], works_first=False)

    def chain(self, cell, dst, src, kinds, works_first):
        """Through a reused dense tensor of each of `kinds`. The first or the last hop does the cell's work."""
        like = dst if works_first else src
        stops = [src, *(self.empty(kind, like.shape, like.dtype) for kind in kinds), dst]
        working = 0 if works_first else len(kinds)
        hops = [
            self.work(cell, to, source) if index == working else hop(to, source)
            for index, (source, to) in enumerate(itertools.pairwise(stops))
        ]
        return lambda: [call() for call in hops]

    def work(self, cell, dst, src):
        if "convert" not in cell:
            return hop(dst, src.permute(cell["axes"]))
        return functools.partial(step_of(cell, dst, src), dst, src)

    def reader(self, array):
        return lambda: array.to("cpu", copy=True, memory_format=torch.contiguous_format)

    def to_host(self, array):
        return array.cpu()

    def fill(self, array, value):
        array.fill_(value)

    def zeros(self, count):
        return torch.zeros(count, dtype=torch.uint8, device=self.device)

    def churner(self, heights, width, uninitialized):
        """The tensor is released as the call returns."""
        make = torch.empty if uninitialized else torch.zeros
        device, dtype = torch.device(self.device), torch.float32
        row = torch.ones(width, dtype=dtype)

        def call():
            tensor = make((next(heights), width), dtype=dtype, device=device)
            tensor[0].copy_(row, non_blocking=True)
            self.synchronize()

        return call


class Pinned(Eager):
    """The copy between the pinned tensor and pageable memory runs on all of PyTorch's threads."""

    kinds = ("pageable", "device")

    def copiers(self, cell, dst, src):
        if "convert" in cell or cell["axes"] != [0, 1, 2]:
            return self.chains(cell, dst, src, link=["pinned"])
        return [self.chain(cell, dst, src, ["pinned"], works_first=True)]

    def reader(self, array):
        shape, dtype = array.shape, array.dtype
        pinned = self.empty("pinned", shape, dtype)
        return lambda: torch.empty(shape, dtype=dtype).copy_(pinned.copy_(array))


class Compiled(Eager):
    """Compiles the work on the device for the cell's own shapes, and replays it as a graph."""

    kinds = ("device",)

    def __init__(self, device, byte_length):
        import torch._dynamo.config as dynamo
        import torch._inductor.config as inductor

        super().__init__(device, byte_length)
        # To Dynamo, each cell is the same function over again.
        dynamo.recompile_limit = dynamo.accumulated_recompile_limit = 10_000
        # Several of these processes compile side by side.
        inductor.compile_threads = 1
        self.calls = {}

    def copiers(self, cell, dst, src):
        key = json.dumps({**cell, "budgetMs": 0})
        if key not in self.calls:
            self.calls[key] = self.chain_on_device(cell, dst, src, link=["pinned"])
        return [self.calls[key]]

    def work(self, cell, dst, src):
        compiled = torch.compile(step_of(cell, dst, src, fused=True), fullgraph=True, dynamic=False)
        # Detached, the views are plain strided tensors, and the compiler does not trace their whole buffers.
        call = functools.partial(compiled, dst.detach(), src.detach())
        if not self.is_gpu:
            return call
        # Compiling and tuning must be over before the capture. mode="reduce-overhead" would copy the inputs.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(2):
                call()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            call()
        # The graph has only the addresses of the call's tensors.
        self.calls[graph] = call
        return graph.replay
