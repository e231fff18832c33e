"""Converts or pads the bytes on standard input with NumPy, for numpy.test.js."""

import json
import sys

import numpy as np


def convert(x, to, options):
    if options:
        wide = any(name.endswith(("int32", "64")) for name in (x.dtype.name, to))
        work = np.float64 if wide else np.float32
        x = x.astype(work) * work(options["scale"]) + work(options["offset"])
        x = np.clip(x, *map(work, options["clamp"]))
    if "int" not in to:
        return x.astype(to)
    # NumPy's own cast neither rounds nor saturates.
    limits = np.iinfo(to)
    if x.dtype.kind == "f":
        x = np.nan_to_num(np.rint(x.astype(np.float64)))
    return np.array([min(max(int(v), limits.min), limits.max) for v in x.tolist()], to)


np.seterr(all="ignore")
question = json.loads(sys.argv[1])
data = sys.stdin.buffer.read()
is_bool = question["from"] == "bool"
values = np.frombuffer(data, "uint8") != 0 if is_bool else np.frombuffer(data, question["from"])
if "pad" in question:
    results = [np.pad(values.reshape(question["shape"]), question["width"], question["pad"])]
else:
    results = [convert(values, *conversion) for conversion in question["conversions"]]
sys.stdout.buffer.write(b"".join(result.tobytes() for result in results))
