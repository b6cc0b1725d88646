"""A kernel that can be called, from nothing but its launch plan and its cubin. It needs none of the compiler.

A warm call runs no Python of ours. The native launcher calls the methods here on a first call, and for tensors that
have no DLPack table.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _launcher, arrays
from .device import current_device
from .errors import ArgumentError, LaunchError, notify

Observer = Callable[[Any, tuple[Any, ...]], object]
_observers: list[Observer] = []
# The checks cost next to nothing, so the second changes nothing.
_CALL_OPTIONS = ("stream", "skip_tensor_validation")


def add_observer(observer: Observer) -> None:
    """Calls `observer(kernel, arguments)` before each launch, once the arguments have passed their checks."""
    _observers.append(observer)
    _launcher.set_observer(_notify)


def remove_observer(observer: Observer) -> None:
    _observers.remove(observer)
    _launcher.set_observer(_notify if _observers else None)


def _notify(kernel: "Launchable", arguments: tuple[Any, ...]) -> None:
    if kernel.is_observed:
        for observer in tuple(_observers):
            observer(kernel, arguments)


class Parameter(NamedTuple):
    """One of a plan's. A size or a stride is a number, a symbol's name, or a list as in the plan's JSON."""

    name: str
    kind: str  # "input", "output", "scratch", "scalar" or "symbol".
    dtype: str
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    is_written: bool

    @property
    def is_passed(self) -> bool:
        return self.kind in ("input", "scalar")


class Launchable(_launcher.Launcher):
    """Takes the plan's inputs and scalars, and returns its one output, or else a list of them."""

    is_observed = True

    def __init__(self, plan: str, cubin: bytes | None = None) -> None:
        super().__init__(plan)
        self.plan = plan
        self._cubin = cubin

    @functools.cached_property
    def _plan(self) -> dict[str, Any]:
        import json

        return dict(json.loads(self.plan))

    @functools.cached_property
    def name(self) -> str:
        return str(self._plan["name"])

    @functools.cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(
                each["name"],
                each["kind"],
                each["dtype"],
                tuple(each["shape"]),
                tuple(each["strideElements"]),
                each["isWritten"],
            )
            for each in self._plan["parameters"]
        )

    @functools.cached_property
    def passed(self) -> tuple[Parameter, ...]:
        """The parameters that a caller gives, in order."""
        return tuple(parameter for parameter in self.parameters if parameter.is_passed)

    @property
    def results(self) -> list[int]:
        """The parameters that it returns, in order."""
        return list(self._plan["results"])

    def _image(self, index: int) -> "bytes | Launchable":
        """The cubin or PTX for a GPU, or else another kernel to call there."""
        if self._cubin is None:
            raise LaunchError(f"{self.name}: it has no cubin")
        return self._cubin

    def _simulate(self, slots: arrays.Sizes, spans: arrays.Sizes) -> None:
        """Runs on host memory. `slots` has each parameter's address or value, and `spans` its bytes."""
        raise ArgumentError(f"{self.name}: its tensors must be on a GPU, but are on the CPU")

    def _describe(self, value: Any, is_written: bool) -> arrays.Facts | None:
        if is_written and arrays.is_numpy(value) and not value.flags.writeable:
            raise ArgumentError(f"{self.name}: an array that it writes is read-only")
        return arrays.describe(value)

    def _allocator(self, like: object, device: int, dtype: str) -> arrays.Allocator:
        return arrays.allocator(like, device, dtype)

    def _stream(self, like: object, device: int) -> int:
        return arrays.current_stream(like, device)

    def _default_device(self) -> int:
        """For a call with no tensor."""
        return current_device()

    def _call_by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Besides its parameters a call may name a `stream`, as PyTorch's object or its handle."""
        names = [parameter.name for parameter in self.passed]
        options = {name: value for name, value in kwargs.items() if name in _CALL_OPTIONS and name not in names}
        args = self._in_order(names, args, {name: value for name, value in kwargs.items() if name not in options})
        if options.get("stream") is None:
            return self(*args)
        with arrays.on_stream(options["stream"], args):
            return self(*args)

    def _in_order(self, names: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        rest = names[len(args) :]
        for name in kwargs:
            if name not in rest:
                problem = f"got `{name}` twice" if name in names else f"has no parameter `{name}`"
                raise ArgumentError(f"{self.name}: it {problem}; it takes {', '.join(names)}")
        if missing := [name for name in rest if name not in kwargs]:
            raise ArgumentError(f"{self.name}: it got no value for {', '.join(missing)}")
        return args + tuple(kwargs[name] for name in rest)

    def _call_aligned(self, args: tuple[Any, ...], positions: arrays.Sizes) -> Any:
        """Kernels take every tensor to start on 16 bytes, so a view that does not goes through a copy."""
        moved = list(args)
        for position in positions:
            name = self.passed[position].name
            problem = f"{self.name}: `{name}` must start at a multiple of 16 bytes"
            if not arrays.is_torch(args[position]):
                raise ArgumentError(f"{problem}, but does not")
            if other := self._find_alias(args, position):
                raise ArgumentError(f"{problem}, but does not, and a copy will not do: it shares memory with `{other}`")
            notify(f"{problem}, so each call copies it")
            moved[position] = arrays.duplicate(args[position])
        results = self(*moved)
        for position in positions:
            if self.passed[position].is_written:
                arrays.assign(args[position], moved[position])
        return results

    def _find_alias(self, args: tuple[Any, ...], position: int) -> str | None:
        """Another argument whose memory this one's reaches into, where the kernel writes either."""

        def extent(value: Any) -> range:
            facts = arrays.describe(value)
            return range(0) if facts is None else range(facts[0], facts[0] + arrays.span(*facts[4:]) * facts[3])

        own = extent(args[position])
        for index, (parameter, value) in enumerate(zip(self.passed, args, strict=True)):
            if index != position and (parameter.is_written or self.passed[position].is_written):
                other = extent(value)
                if max(own.start, other.start) < min(own.stop, other.stop):
                    return parameter.name
        return None
