"""A generated program: its TileLang text, and the NumPy model that gives its reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Shape = tuple[int, ...]


def dtype_of(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name, name))


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


@dataclass(eq=False)
class Buffer:
    name: str
    shape: Shape
    dtype: str
    scope: str
    # A wide buffer holds sums, which only float32 and int32 keep exactly. Others hold -7 to 7.
    wide: bool = False
    # Axes of a tensor whose size only the call gives.
    dynamic_axes: Sequence[int] = ()


def gather(tensor: Array, corner: Sequence[int], shape: Shape, outside: int = 0) -> Array:
    tile = np.full(shape, outside, np.int64)
    in_tensor, in_tile = _overlap(tensor, corner, shape)
    tile[in_tile] = tensor[in_tensor]
    return tile


def scatter(tensor: Array, corner: Sequence[int], tile: Array, combine: np.ufunc | None) -> None:
    """Drops what is outside the tensor."""
    in_tensor, in_tile = _overlap(tensor, corner, tile.shape)
    tensor[in_tensor] = combine(tensor[in_tensor], tile[in_tile]) if combine else tile[in_tile]


def _overlap(tensor: Array, corner: Sequence[int], shape: Shape) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    in_tensor, in_tile = [], []
    for start, size, limit in zip(corner, shape, tensor.shape, strict=True):
        low = max(start, 0)
        high = max(min(start + size, limit), low)
        in_tensor.append(slice(low, high))
        in_tile.append(slice(low - start, high - start))
    return tuple(in_tensor), tuple(in_tile)


def product(a: Array, b: Array) -> Array:
    """NumPy multiplies floats much faster than integers, and these sums are exact either way."""
    return np.asarray(a.astype(np.float64) @ b.astype(np.float64), np.int64)


@dataclass
class Program:
    seed: int
    target: str
    tensors: list[Buffer] = field(default_factory=list)
    kernel: list[str] = field(default_factory=list)
    model: list[str] = field(default_factory=list)
    # The kinds of statement that it has.
    features: set[str] = field(default_factory=set)
    # `--schedule` choices to compile it with.
    schedule: list[str] = field(default_factory=list)

    def flags(self) -> list[str]:
        return [part for choice in self.schedule for part in ("--schedule", choice)]

    def source(self) -> str:
        def parameter(tensor: Buffer) -> str:
            sizes = (
                f"T.dynamic('{tensor.name}_{axis}')" if axis in tensor.dynamic_axes else size
                for axis, size in enumerate(tensor.shape)
            )
            return f"    {tensor.name}: T.Tensor([{listed(sizes)}], T.{tensor.dtype}),"

        lines = ["import tilelang.language as T", "@T.prim_func", "def main(", *map(parameter, self.tensors), "):"]
        return "\n".join(lines + ["    " + line for line in self.kernel]) + "\n"

    def inputs(self) -> list[Array]:
        rng = np.random.default_rng(self.seed)
        return [rng.integers(-7, 8, tensor.shape, np.int8).astype(dtype_of(tensor.dtype)) for tensor in self.tensors]

    def reference(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """The tensors that change, by name."""
        before = {tensor.name: array.astype(np.int64) for tensor, array in zip(self.tensors, inputs, strict=True)}
        after = {name: array.copy() for name, array in before.items()}
        exec("\n".join(self.model), {"np": np, "gather": gather, "scatter": scatter, "product": product, **after})
        return {name: array for name, array in after.items() if (array != before[name]).any()}
