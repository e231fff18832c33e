"""Prints reshape-verdicts.jsonl: [shape, stride, new shape, NumPy's stride or null for a copy]."""
import json
import random

import numpy

random.seed(1)
for _ in range(300):
    shape = [random.choice([1, 2, 2, 3, 4, 6]) for _ in range(random.randint(1, 5))]
    array = numpy.zeros(shape, "u1")
    array = array[tuple(slice(None, None, random.choice([1] * 6 + [-1, 2])) for _ in shape)]
    if random.random() < 0.3:
        array = array.transpose(random.sample(range(array.ndim), array.ndim))
    if random.random() < 0.15:
        array = numpy.broadcast_to(array, (2, 3, *array.shape))
    target, rest = [], array.size
    while rest > 1 and len(target) < 7:
        target.append(random.choice([d for d in range(1, min(rest, 12) + 1) if rest % d == 0]))
        rest //= target[-1]
    target.append(rest)
    try:
        stride = array.reshape(target, copy=False).strides
    except ValueError:
        stride = None
    print(json.dumps([array.shape, array.strides, target, stride], separators=(",", ":")))
