"""A cell's padding, transposition and conversion in PyTorch, between two tensors of one device."""

import numpy as np
import torch

PAD_MODES = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}
CHECKED_ELEMENTS = 1000


def origins_of(cell):
    return cell.get("patches", [cell["src"]["origin"]])


def patch_cutter(cell, src):
    """Eagerly: a fill, and a copy for each patch."""
    batch = src.new_empty((len(cell["patches"]), *cell["shape"]))
    pairs = []
    for patch, origin in zip(batch, cell["patches"], strict=True):
        sizes = zip(origin, cell["shape"], src.shape, strict=True)
        inside = [(at, max(at, 0), min(at + n, size)) for at, n, size in sizes]
        to = patch[tuple(slice(low - at, high - at) for at, low, high in inside)]
        pairs.append((to, src[tuple(slice(low, high) for _, low, high in inside)]))

    def cut(_):
        batch.fill_(cell["pad"])
        for to, part in pairs:
            to.copy_(part)
        return batch.flatten(0, 1)

    return cut


def patch_gatherer(cell, src):
    """For the compiler: one masked gather, which takes the origins as data."""
    origins = torch.tensor(cell["patches"], device=src.device)
    shape, pad = cell["shape"], cell["pad"]

    def gather(x):
        indices, inside = [], True
        for axis, along in enumerate([(-1, 1, 1), (-1, 1), (-1,)]):
            at = origins[:, axis].view(-1, 1, 1, 1) + torch.arange(shape[axis], device=x.device).view(along)
            indices.append(at.clamp(0, x.shape[axis] - 1))
            inside = (at == indices[-1]) & inside
        return torch.where(inside, x[tuple(indices)], pad).flatten(0, 1)

    return gather


def padder(cell, src, fused):
    if "patches" in cell:
        return (patch_gatherer if fused else patch_cutter)(cell, src)
    if "pad" not in cell:
        return lambda x: x
    sides = [(-at, at + n - size) for at, n, size in zip(cell["src"]["origin"], cell["shape"], src.shape, strict=True)]
    widths, mode = [width for pair in reversed(sides) for width in pair], PAD_MODES[cell["pad"]]
    return lambda x: torch.nn.functional.pad(x[None], widths, mode)[0]


def factors_of(convert, dtype, device):
    """The scale and the offset, shaped to broadcast along their axis."""
    shape = [-1 if axis == convert.get("axis") else 1 for axis in range(3)]
    return [torch.tensor(convert[name], dtype=dtype, device=device).view(shape) for name in ("scale", "offset")]


def converter(cell, dst, src, fused):
    convert = cell.get("convert", {})
    if "scale" not in convert:
        return lambda to, x: to.copy_(x)
    is_wide = {src.dtype, dst.dtype} & {torch.int32, torch.float64}
    scale, offset = factors_of(convert, torch.float64 if is_wide else torch.float32, src.device)
    if not dst.is_floating_point():
        low, high = torch.iinfo(dst.dtype).min, torch.iinfo(dst.dtype).max
        return lambda to, x: to.copy_(torch.addcmul(offset, x, scale).clamp_(low, high).round_())
    if fused:
        return lambda to, x: to.copy_(x * scale + offset)
    # One kernel, where `x.float() * scale + offset` is three and a copy.
    return lambda to, x: torch.addcmul(offset, x, scale, out=to)


def step_of(cell, dst, src, fused=False):
    """A function of `dst` and `src`. With `fused`, it is written for torch.compile."""
    pad, convert, axes = padder(cell, src, fused), converter(cell, dst, src, fused), cell["axes"]

    def step(to, x):
        convert(to, pad(x).permute(axes))

    return step


def check_conversion(cell, dst, src):
    """Compares some elements, loosely: PyTorch may fuse the arithmetic, and leaves NaN to an integer undefined."""
    at = [np.random.default_rng().integers(size, size=CHECKED_ELEMENTS) for size in dst.shape]
    patch, z = np.divmod(at[0], cell["shape"][cell["axes"][0]])
    indices, inside = [], True
    for axis, size in enumerate(src.shape):
        index = (z, at[1], at[2])[cell["axes"].index(axis)]
        if "pad" in cell:
            index = index + np.array(origins_of(cell))[patch, axis]
            inside = (index >= 0) & (index < size) & inside
            index = np.pad(np.arange(size), size, "edge" if "patches" in cell else cell["pad"])[index + size]
        indices.append(index)

    def pick(tensor, where):
        return tensor[tuple(torch.from_numpy(index).to(tensor.device) for index in where)].cpu().double()

    expected, convert = pick(src, indices), cell["convert"]
    if "patches" in cell:
        expected[torch.from_numpy(~inside)] = cell["pad"]
    if "scale" in convert:
        scale, offset = (pick(factor.expand(dst.shape), at) for factor in factors_of(convert, torch.float64, "cpu"))
        expected = expected * scale + offset
    is_float = dst.is_floating_point()
    limits = (torch.finfo if is_float else torch.iinfo)(dst.dtype)
    known = (expected >= limits.min) & (expected <= limits.max)
    if not torch.allclose(pick(dst, at)[known], expected[known], rtol=0.01, atol=0.01 if is_float else 1):
        raise RuntimeError("wrong values")
