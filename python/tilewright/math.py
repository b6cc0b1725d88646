"""Integer helpers for host code. `cdiv` takes symbols too."""

from typing import Any


def cdiv(a: Any, b: Any) -> Any:
    return (a + b - 1) // b


def next_power_of_2(x: int) -> int:
    return 1 << (x - 1).bit_length()
