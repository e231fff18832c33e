"""Negates an exported view in place with the library named, and prints the sum it found."""

import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[3] / "examples"))
from ipc_view import open_view

library, exported = sys.argv[1:]
with open_view(exported) as shared:
    if library == "torch":
        import torch

        array = torch.as_tensor(shared, device="cuda")
        pointer, total = array.data_ptr(), array.cpu().sum()
    else:
        import cupy

        array = cupy.asarray(shared)
        pointer, total = array.data.ptr, array.get().sum()
    assert pointer == shared.pointer, f"{library} made a copy"
    array *= -1
print(int(total))
