from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from . import _native

Role = Literal["host", "scalar", "tensor"]

# Names the card or target ("h100", "sm_90a") that a kernel is traced for when no caller names one.
default_gpu: Callable[[], str]

class ConstSource(NamedTuple):
    """The size or stride of a tensor that gave a `T.const` its value."""

    name: str
    parameter: str
    is_stride: bool
    axis: int

class PrimFunc:
    """A traced kernel. A mistake raises `KernelError` when it is traced; `UnsupportedError` waits for `compile`."""

    name: str
    function: Callable[..., Any]
    inputs: tuple[str, ...]  # The function's run-time parameters, in order.
    consts: dict[str, int]
    const_sources: tuple[ConstSource, ...]
    @property
    def key(self) -> str:
        """A hash of the tile IR without locations, and of the card."""
    def script(self) -> str: ...
    def compile(
        self,
        gpu: str | None = None,
        *,
        out_idx: int | Sequence[int] | None = None,
        pass_configs: Mapping[str, object] | None = None,
        compile_flags: str | Sequence[str] | None = None,
        name: str | None = None,
    ) -> _native.Kernel: ...

class KernelFunction:
    """What `jit` decorates: a factory of a `@T.prim_func`, or an eager function, whose own body is the kernel."""

    function: Callable[..., Any]
    def __init__(self, function: Callable[..., Any]) -> None: ...
    @property
    def is_eager(self) -> bool: ...
    @property
    def roles(self) -> dict[str, Role]:
        """Of each parameter, in order. All of a factory's are "host"."""
    def trace(self, args: Sequence[object], kwargs: Mapping[str, object], gpu: str | None = None) -> PrimFunc:
        """Keeps nothing. A tensor may be left out, or be a `T.Tensor(...)`; a spare keyword gives a `T.const`."""
