"""The Python half of pytorch.ts: clips a volume that Node holds on the GPU."""

import sys

import torch
from ipc_view import open_view

with open_view(sys.argv[1]) as shared:
    volume = torch.as_tensor(shared, device="cuda")
    assert volume.data_ptr() == shared.pointer, "PyTorch made a copy"
    volume.clamp_(max=int(sys.argv[2]))
    print(f"PyTorch clipped {volume.dtype} {list(volume.shape)} in place")
