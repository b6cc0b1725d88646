"""Inputs for upstream's Blackwell kernels, and what NumPy makes of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOAT8 = np.dtype(ml_dtypes.float8_e4m3fn)
FLOAT4_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
LOG2_E = float(np.log2(np.e))
# Of an element's own size plus the typical size: a few roundings to bfloat16.
TOLERANCE = 0.04


@dataclass
class Problem:
    inputs: list[Array]
    expected: dict[str, Array]  # By the name of the file that `run` writes.


def wide(array: Array) -> Array:
    return array.astype(np.float64)


def save(inputs: list[Array], folder: Path) -> list[Path]:
    paths = [folder / f"in{index}.npy" for index in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array.view(f"uint{8 * array.itemsize}") if array.dtype in (BFLOAT16, FLOAT8) else array)
    return paths


def worst_error(saved: Array, expected: Array) -> float:
    """As a multiple of what is allowed."""
    error = np.abs(wide(saved.view(BFLOAT16) if saved.dtype == np.uint16 else saved) - expected)
    allowed = TOLERANCE * (np.abs(expected) + np.sqrt(np.mean(expected**2)))
    return float(np.nan_to_num(error / allowed, nan=np.inf).max())


def normal(rng: Generator, shape: tuple[int, ...], dtype: Any = BFLOAT16) -> Array:
    return rng.standard_normal(shape).astype(np.float32).astype(dtype)


def _lines_of(b: Array, is_transposed: bool) -> Array:
    """B as a kernel takes it, from an array whose last axis is K."""
    return b if is_transposed else np.ascontiguousarray(b.swapaxes(-1, -2))


def gemm(rng: Generator, m: int, n: int, k: int, is_transposed: bool, dtype: Any = BFLOAT16) -> Problem:
    a, b = normal(rng, (m, k), dtype), normal(rng, (n, k), dtype)
    return Problem([a, _lines_of(b, is_transposed)], {"out0": wide(a) @ wide(b).T})


def stream_k(rng: Generator, m: int, n: int, k: int, pairs: int, split_tiles: int) -> Problem:
    problem = gemm(rng, m, n, k, False)
    problem.inputs += [
        np.zeros((pairs, 2, 128, 256), np.float32),
        np.full(pairs, -1, np.int32),
        np.zeros(split_tiles, np.int32),
    ]
    return problem


def _fp4(rng: Generator, lines: int, k: int) -> tuple[Array, Array]:
    """Two elements to a byte, and their values."""
    codes = rng.integers(0, 16, (lines, k), dtype=np.uint8)
    return codes[:, 0::2] | codes[:, 1::2] << 4, FLOAT4_VALUES[codes]


def _mxfp8(rng: Generator, lines: int, k: int, is_fp4: bool = False) -> tuple[Array, Array, Array]:
    """Elements, their values, and words of four scales for 128 elements each: the first word of every line first."""
    elements, numbers = _fp4(rng, lines, k) if is_fp4 else (normal(rng, (lines, k), FLOAT8),) * 2
    exponents = rng.integers(124, 131, (lines, -(-k // 512) * 4), dtype=np.uint8)
    values = wide(numbers) * np.exp2(wide(exponents) - 127).repeat(128, axis=1)[:, :k]
    return elements, values, np.ascontiguousarray(exponents.view(np.uint32).T).ravel()


def mxfp8_gemm(rng: Generator, m: int, n: int, k: int, is_transposed: bool, a_is_fp4: bool = False) -> Problem:
    (a, a_values, a_scales), (b, b_values, b_scales) = _mxfp8(rng, m, k, a_is_fp4), _mxfp8(rng, n, k)
    return Problem([a, _lines_of(b, is_transposed), a_scales, b_scales], {"out0": a_values @ b_values.T})


def mxfp8_grouped(rng: Generator, sizes: tuple[int, ...], n: int, k: int) -> Problem:
    (a, a_values, a_scales), (b, b_values, b_scales) = _mxfp8(rng, sum(sizes), k), _mxfp8(rng, len(sizes) * n, k)
    offsets = np.cumsum([0, *sizes], dtype=np.int32)
    groups = zip(np.split(a_values, offsets[1:-1]), b_values.reshape(-1, n, k), strict=True)
    expected = np.concatenate([rows @ weights.T for rows, weights in groups])
    return Problem([a, b.reshape(-1, n, k), a_scales, b_scales, offsets], {"out0": expected})


def _nvfp4(rng: Generator, lines: int, k: int) -> tuple[Array, Array, Array]:
    """The same for fp4 with an e4m3 scale for 16 elements. For each 128 lines, each word of theirs is a run of 128."""
    elements, numbers = _fp4(rng, lines, k)
    scales = rng.uniform(0.25, 2, (lines, k // 16)).astype(np.float32).astype(FLOAT8)
    values = numbers * wide(scales).repeat(16, axis=1)
    words = np.empty((lines // 128, k // 64, 128), np.uint32)
    for line, own in enumerate(scales.view(np.uint32)):
        words[line // 128, :, line % 32 * 4 + line % 128 // 32] = own
    return elements, values, words.reshape(-1, 4)


def nvfp4_gemm(rng: Generator, m: int, n: int, k: int) -> Problem:
    (a, a_values, a_scales), (b, b_values, b_scales) = _nvfp4(rng, m, k), _nvfp4(rng, n, k)
    return Problem([a, b, a_scales, b_scales, np.zeros((m, n), BFLOAT16)], {"C": a_values @ b_values.T})


@dataclass
class Attention:
    """Tensors are (1, length, heads, dim), and K and V have a head for each `group` of Q's."""

    rng: Generator
    length: int
    heads: int
    group: int
    dim: int
    is_causal: bool

    def __post_init__(self) -> None:
        self.q, self.k, self.v, self.d_out = (
            normal(self.rng, (1, self.length, self.heads // share, self.dim))
            for share in (1, self.group, self.group, 1)
        )
        # Keys that grow along the sequence make each row's largest score grow, so that results must be rescaled.
        self.k = (wide(self.k) * np.linspace(0.5, 4, self.length)[:, None, None]).astype(np.float32).astype(BFLOAT16)
        scores = self._by_head(self.q) @ self._by_head(self.k).swapaxes(1, 2) / np.sqrt(self.dim)
        if self.is_causal:
            scores = np.where(np.tri(self.length, dtype=bool), scores, -np.inf)
        total = np.logaddexp.reduce(scores, axis=-1, keepdims=True)
        self.weights = np.exp(scores - total)
        self.log_total = total[None, :, :, 0] * LOG2_E
        self.out = self._by_position(self.weights @ self._by_head(self.v))
        self.delta = (self.out * wide(self.d_out)).sum(axis=-1).swapaxes(1, 2)

    def _by_head(self, tensor: Array) -> Array:
        return np.repeat(wide(tensor)[0].swapaxes(0, 1), self.heads // tensor.shape[2], axis=0)

    def _by_position(self, tensor: Array, group: int = 1) -> Array:
        return np.asarray(tensor.reshape(-1, group, self.length, self.dim).sum(axis=1).swapaxes(0, 1)[None])

    def _scrambled(self, gradient: Array) -> Array:
        """Q's gradient in the order in which the examples keep it for their atomics."""
        tiles = gradient.reshape(self.length // 8, 8, self.heads, self.dim // 8, 4, 2)
        return np.ascontiguousarray(tiles.transpose(0, 2, 3, 5, 1, 4)).reshape(gradient.shape)

    def forward(self) -> Problem:
        return Problem([self.q, self.k, self.v], {"out0": self.out})

    def forward_with_totals(self) -> Problem:
        return Problem([self.q, self.k, self.v], {"out0": self.out, "out1": self.log_total})

    def preprocess(self) -> Problem:
        out = self.out.astype(np.float32).astype(BFLOAT16)
        return Problem([out, self.d_out], {"out0": (wide(out) * wide(self.d_out)).sum(axis=-1).swapaxes(1, 2)})

    def postprocess(self) -> Problem:
        return Problem([self._scrambled(self.out).astype(np.float32)], {"out0": self.out})

    def backward(self, gradient_dtype: Any) -> Problem:
        q, k, v, d_out = map(self._by_head, (self.q, self.k, self.v, self.d_out))
        d_scores = self.weights * (d_out @ v.swapaxes(1, 2) - self.delta[0, :, :, None]) / np.sqrt(self.dim)
        statistics = [np.ascontiguousarray(each, np.float32) for each in (self.log_total, self.delta)]
        gradients = [np.zeros(self.q.shape, np.float32), *(np.zeros(self.k.shape, gradient_dtype) for _ in "kv")]
        expected = {
            "dQ": self._scrambled(self._by_position(d_scores @ k)),
            "dK": self._by_position(d_scores.swapaxes(1, 2) @ q, self.group),
            "dV": self._by_position(self.weights.swapaxes(1, 2) @ d_out, self.group),
        }
        return Problem([self.q, self.k, self.v, self.d_out, *statistics, *gradients], expected)
