"""The names of Blackwell kernels that can be said in terms of others."""

from typing import Any

import tilelang.language as T

# Adding this to a float32 rounds it to a whole number, which then stands in the low bits.
_ROUNDER = 12582912.0


def is_float4(value: Any) -> Any:
    return T.dtype(value).is_float4()


def is_float4_e2m1fn(value: Any) -> Any:
    return T.dtype(value).is_float4_e2m1fn()


def is_float4_e2m1_unpacked(value: Any) -> Any:
    return T.dtype(value).is_float4_e2m1_unpacked()


def max3(a: Any, b: Any, c: Any) -> Any:
    return T.max(T.max(a, b), c)


def exp2_poly(x: Any) -> Any:
    """Within 1.1e-4 of the result: a cubic for the fraction, and the whole part added to its exponent."""
    bounded = T.min(T.max(T.cast(x, "float32"), -127.0), 128.0)
    rounded = T.ieee_add(bounded, _ROUNDER)
    fraction = bounded - T.ieee_sub(rounded, _ROUNDER)
    power = T.fma(T.fma(T.fma(fraction, 0.05500896, 0.24221103), fraction, 0.69328296), fraction, 1.0)
    return T.reinterpret(T.reinterpret(power, "uint32") + (T.reinterpret(rounded, "uint32") << 23), "float32")


def make_blockscaled_gemm_layout(C: Any, A: Any, transpose_A: bool = False) -> Any:
    """The one layout that tensor memory has here: a row for each lane."""
    return T.Layout(C.shape, lambda row, column: [row, column])
