"""What TileLang's `dtypes` module has besides the dtypes themselves."""

import importlib
import itertools
from typing import Any

from .. import modelled
from ..values import dtype

_WITH_LANES = (
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "tfloat32", "float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"),
    *(
        f"float8_{form}"
        for form in ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
    ),
)
_all_dtypes = [
    *("bool", "short", "int", "uint", "long", "half", "float", "double"),
    *("int4", "bfloat16", "bfloat16x2", "float4_e2m1_unpacked"),
    *map("".join, itertools.product(_WITH_LANES, ("", "x2", "x4", "x8", "x16", "x32", "x64"))),
]
__all__ = [*_all_dtypes, "dtype"]


def is_float4(value: object) -> bool:
    return dtype(value).startswith("float4")


def is_float4_e2m1fn(value: object) -> bool:
    return dtype(value).startswith("float4_e2m1fn")


def is_float4_e2m1_unpacked(value: object) -> bool:
    return dtype(value).startswith("float4_e2m1_unpacked")


def resolve_torch_storage_dtype(value: object) -> dtype:
    """The dtype of the tensor that holds elements of this one."""
    return dtype(dtype(value).as_torch())


def __getattr__(name: str) -> Any:
    if name != "_TORCH_DTYPE_TO_STR":
        return modelled.module_getattr(__name__)(name)
    torch = importlib.import_module("torch")
    spelt = {own: own.replace("e2m1fnx2", "e2m1fn_x2") for own in _all_dtypes if own == dtype(own)}
    return {getattr(torch, theirs): own for own, theirs in spelt.items() if hasattr(torch, theirs) and own != "int4"}
