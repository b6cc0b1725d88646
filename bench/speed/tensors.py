"""Turns PyTorch's tensors into the descriptions in `calls` and back, and compares results."""

import base64
import zlib

import torch

from bench.speed.calls import QUANTILES, Tensor

MOST_KEPT_INTEGERS = 1 << 18
MOST_KEPT_FLOATS = 1 << 12
SAMPLES = 1 << 15
CHUNK = 1 << 26


def describe(tensor: torch.Tensor) -> Tensor:
    tensor = tensor.detach()
    result = Tensor(list(tensor.shape), str(tensor.dtype).removeprefix("torch."))
    result.strides = None if tensor.is_contiguous() else list(tensor.stride())
    flat = tensor.contiguous().view(-1)
    if flat.numel() <= (MOST_KEPT_FLOATS if flat.is_floating_point() else MOST_KEPT_INTEGERS):
        result.packed_bytes = base64.b64encode(zlib.compress(flat.view(torch.uint8).numpy().tobytes())).decode()
        return result
    picked = torch.randint(flat.numel(), (SAMPLES,))
    sample = flat.view(torch.uint8).view(flat.numel(), -1)[picked].view(flat.dtype).view(-1).double().sort().values
    points = sample[((torch.arange(QUANTILES) + 0.5) * SAMPLES / QUANTILES).long()]
    result.quantiles = [float(f"{point:.6g}") for point in points.tolist()]
    return result


def _draw(description: Tensor, flat: torch.Tensor) -> None:
    points = torch.tensor(description.quantiles, device=flat.device)
    for part in flat.split(CHUNK):
        places = torch.rand(part.numel(), device=flat.device) * (len(points) - 1)
        if flat.is_floating_point():
            below = places.int().clamp_(max=len(points) - 2)
            part.copy_(torch.lerp(points[below], points[below + 1], places - below))
        else:
            part.copy_(points[places.round().int()])


def create(description: Tensor, device: str) -> torch.Tensor:
    dense = torch.empty(description.shape, dtype=getattr(torch, description.dtype), device=device)
    if description.quantiles:
        _draw(description, dense.view(-1))
    elif dense.numel():
        kept = bytearray(zlib.decompress(base64.b64decode(description.packed_bytes)))
        dense.view(-1).view(torch.uint8).copy_(torch.frombuffer(kept, dtype=torch.uint8))
    if description.strides is None:
        return dense
    return torch.empty_strided(description.shape, description.strides, dtype=dense.dtype, device=device).copy_(dense)


def distance(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The worst element's error beyond one rounding, over its size plus the typical size. Integers must be equal.

    Where `expected` is not finite, as where a kernel leaves the poison alone, `actual` must be the same.
    """
    if not actual.is_floating_point():
        return 0.0 if torch.equal(actual, expected.to(actual.dtype)) else float("inf")
    rounding = torch.finfo(actual.dtype).eps
    worst = 0.0
    for ours, theirs in zip(actual.reshape(-1).split(CHUNK), expected.reshape(-1).split(CHUNK), strict=True):
        ours, theirs = ours.float(), theirs.float()
        size = theirs.nan_to_num(0, 0, 0).abs()
        typical = size.double().square().mean().sqrt().float()
        errors = ((ours - theirs).abs() - rounding * size) / (size + typical)
        is_same = (ours == theirs) | (ours.isnan() & theirs.isnan())
        worst = max(worst, float(errors.nan_to_num(torch.inf, torch.inf).masked_fill(is_same, 0).max()))
    return worst
