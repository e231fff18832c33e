"""PyTorch's memory of each kind. On the CPU all kinds are the same, which serves to try the peers out."""

import torch


class TorchDevice:
    def __init__(self, device):
        self.device = device
        self.is_gpu = device == "cuda"
        self.synchronize = torch.cuda.current_stream().synchronize if self.is_gpu else lambda: None

    def empty(self, kind, shape, dtype):
        device = self.device if kind == "device" else "cpu"
        return torch.empty(shape, dtype=dtype, device=device, pin_memory=self.is_gpu and kind == "pinned")
