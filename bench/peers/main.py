"""The Python peers: main.py NAME cuda|cpu BUFFER_BYTES, then one JSON cell per line."""

import importlib
import json
import os
import sys

# A peer imports only its own library, so one that is missing leaves the others.
PEERS = {
    "cupy": ("cupy_peer", "CuPy"),
    "torch": ("torch_peers", "Eager"),
    "torch pinned": ("torch_peers", "Pinned"),
    "torch compiled": ("torch_peers", "Compiled"),
    "safetensors": ("file_peers", "Safetensors"),
    "numpy": ("file_peers", "NumPy"),
    "tensorstore": ("file_peers", "TensorStore"),
}


def main(name, device, byte_length):
    # What a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    module, kind = PEERS[name]
    peer = getattr(importlib.import_module(module), kind)(device, int(byte_length))
    print(json.dumps({"version": str(peer.version)}), file=answers, flush=True)
    for line in sys.stdin:
        try:
            answer = peer.time(json.loads(line))
        except Exception as error:
            answer = {"error": repr(error)[:300]}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
