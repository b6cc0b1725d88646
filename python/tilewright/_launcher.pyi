from collections.abc import Callable
from typing import Any

version: str

class Launcher:
    """Calls a kernel from its launch plan. `launching.Launchable` has the methods that it calls back."""

    def __init__(self, plan: str, /) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def set_observer(observer: Callable[[Any, tuple[Any, ...]], object] | None, /) -> None: ...
def count_devices() -> int: ...
def describe_device(index: int, /) -> tuple[str, int, int, int]:
    """Its name, its compute capability (90), its SMs, and the shared memory that a block may use."""

def known_gpus() -> list[tuple[str, str, str, int, int, int]]:
    """The name, product name and target of each card that the compiler knows, and then as `describe_device`."""
