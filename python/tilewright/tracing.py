"""Traces `@T.prim_func`s and the functions that `jit` decorates. Nothing here keeps a result for a later call."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import dataclasses
import functools
import hashlib
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any, Literal, NamedTuple, NoReturn

from . import _native, sources
from .errors import KernelError, UnsupportedError
from .values import Value, dtype

Role = Literal["host", "scalar", "tensor"]

# Names the card or target ("h100", "sm_90a") that a kernel is traced for when no caller names one.
default_gpu: Callable[[], str] = lambda: "sm_90a"  # noqa: E731

_chosen_gpu: contextvars.ContextVar[str | None] = contextvars.ContextVar("gpu", default=None)


def current_gpu() -> str:
    return _native.card_of(_chosen_gpu.get() or default_gpu())


class ConstSource(NamedTuple):
    """The size or stride of a tensor that gave a `T.const` its value."""

    name: str
    parameter: str
    is_stride: bool
    axis: int


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    dtype: dtype
    shape: tuple[Any, ...] | None = dataclasses.field(compare=False)  # None for a scalar.


class PrimFunc:
    """A traced kernel. A mistake raises `KernelError` when it is traced; `UnsupportedError` waits for `compile`."""

    def __init__(
        self,
        function: Callable[..., Any],
        description: sources.Description,
        annotations: dict[str, object],
        given: dict[str, object] | None = None,
        consts: dict[str, Any] | None = None,
    ) -> None:
        """`given` holds the arguments of an eager function."""
        self.name: str = function.__name__
        self.function = function
        self.inputs = tuple(annotations)  # The function's run-time parameters, in order.
        self.consts = consts or {}
        self.const_sources: tuple[ConstSource, ...] = ()
        self.gpu = current_gpu()
        self.factory_values: dict[str, str] = {}  # What the `jit` function that made it was called with.
        self._annotations = annotations
        self._is_eager = given is not None
        self._values = {name: value for name, value in (given or {}).items() if name not in annotations}
        # Another card may need another trace, by which time the names that it reads may have been bound anew.
        self._description = description.snapshot()
        self._traces = {self.gpu: self._trace(description, self.gpu, given or {})}

    def _trace(
        self, description: sources.Description, gpu: str, given: dict[str, object]
    ) -> _native.Trace | UnsupportedError:
        token = _chosen_gpu.set(gpu)
        try:
            while True:
                trace, wanted, failure = _native.trace(
                    description, self._values, self._annotations, self.consts, self._is_eager, gpu
                )
                if trace:
                    return trace
                if failure is not None and not isinstance(failure, Exception):
                    raise failure
                # A parameter that has the name of a `T.const` gives it.
                if named := {row[0]: self._values[row[0]] for row in wanted if self._values.get(row[0]) is not None}:
                    self.consts |= named
                    continue
                # What failed on a symbol may work on the number that it stands for.
                found = [row for row in wanted if given.get(row[1]) is not None]
                if not found:
                    if isinstance(failure, UnsupportedError):
                        return failure
                    raise failure if failure is not None else self._lacks(*wanted[0][:2])
                for name, parameter, is_stride, axis, packed_bits in found:
                    source = ConstSource(name, parameter, is_stride, axis)
                    self.consts[name] = self._measure(given[parameter], source, packed_bits)
                    self.const_sources += (source,)
        finally:
            _chosen_gpu.reset(token)

    def _lacks(self, const: str, parameter: str) -> Exception:
        if parameter:
            return ValueError(
                f"`{self.name}` needs a value for `{const}`: pass the tensor `{parameter}`, or `{const}=`"
            )
        return KernelError(
            f"nothing gives `{self.name}` a value for `{const}`: a `T.const` must be a whole size or stride "
            f"of a tensor parameter, or be passed as `{const}=`"
        )

    def _measure(self, tensor: Any, source: ConstSource, packed_bits: int) -> Any:
        if not hasattr(tensor, "shape"):
            raise TypeError(f"`{self.name}` takes a tensor for `{source.parameter}`, not {type(tensor).__name__}")
        if source.axis >= len(tensor.shape):
            raise ValueError(
                f"`{self.name}` takes `{source.name}` from axis {source.axis} of `{source.parameter}`, "
                f"but that has shape {tuple(tensor.shape)}"
            )
        if isinstance(tensor, Value):
            return (tensor.strides if source.is_stride else tensor.shape)[source.axis]
        item_bytes = tensor.dtype.itemsize
        if not source.is_stride:
            size = tensor.shape[source.axis]
        else:
            size = (
                tensor.stride(source.axis) if hasattr(tensor, "stride") else tensor.strides[source.axis] // item_bytes
            )
        return int(size) * (item_bytes * 8 // packed_bits if packed_bits else 1)

    def _traced_for(self, gpu: str) -> _native.Trace:
        if gpu not in self._traces:
            self._traces[gpu] = self._trace(self._description, gpu, {})
        trace = self._traces[gpu]
        if isinstance(trace, UnsupportedError):
            raise trace.with_traceback(None)
        return trace

    @property
    def key(self) -> str:
        """A hash of the tile IR without locations, the name and the card."""
        return self.key_for(self.gpu)

    def key_for(self, gpu: str) -> str:
        """A kernel may be unsupported on the card that it was first traced for, and fine on this one."""
        gpu = _native.card_of(gpu)
        return hashlib.sha256(f"{gpu} {self.name}\n{self._traced_for(gpu).ir}".encode()).hexdigest()

    def script(self, **options: object) -> str:
        """The tile IR."""
        return self._traced_for(self.gpu).ir

    @property
    def attrs(self) -> dict[str, object]:
        """What TileLang keeps on a function, as far as we have it."""
        keys = "tilelang_out_idx", "tilelang_pass_configs", "tilelang_compile_flags"
        options = zip(keys, self._traced_for(self.gpu).options, strict=True)
        return {"global_symbol": self.name, **{key: value for key, value in options if value}}

    def with_attr(self, key: str, value: object) -> PrimFunc:
        if key != "global_symbol":
            raise UnsupportedError(f"the only attribute that can be set on a `PrimFunc` is global_symbol, not {key}")
        renamed = copy.copy(self)
        renamed.name = str(value)
        return renamed

    @property
    def body(self) -> NoReturn:
        raise UnsupportedError("a `PrimFunc` holds none of TVM's IR here; `script()` gives Tilewright's")

    @property
    def params(self) -> list[Parameter]:
        """The tensors and scalars, in order. What `T.empty` makes is among them."""
        from .engine.param import DynamicSize

        listed = json.loads(self._traced_for(self.gpu).signature)["parameters"]
        names = [each["name"] for each in listed]

        def shape_of(sizes: list[Any]) -> tuple[Any, ...]:
            return tuple(size if isinstance(size, int) else DynamicSize(size, names) for size in sizes)

        return [
            Parameter(each["name"], dtype(each["dtype"]), None if each["kind"] == "scalar" else shape_of(each["shape"]))
            for each in listed
            if each["kind"] not in ("symbol", "scratch")
        ]

    @property
    def buffer_map(self) -> dict[Parameter, Parameter]:
        return {parameter: parameter for parameter in self.params if parameter.shape is not None}

    def show(self, **options: object) -> None:
        print(self.script())

    def __repr__(self) -> str:
        return f"<prim_func {self.name}>"

    def __str__(self) -> str:
        return repr(self) if isinstance(self._traces[self.gpu], UnsupportedError) else self.script()

    def compile(
        self,
        gpu: str | None = None,
        *,
        out_idx: int | Sequence[int] | None = None,
        pass_configs: Mapping[str, object] | None = None,
        compile_flags: str | Sequence[str] | None = None,
        name: str | None = None,
    ) -> _native.Kernel:
        trace = self._traced_for(_native.card_of(gpu) if gpu else self.gpu)
        return trace.compile(name or self.name, out_idx, dict(pass_configs or {}), compile_flags)

    def identify(
        self, gpu: str, out_idx: object, pass_configs: Mapping[str, object] | None, compile_flags: object
    ) -> tuple[str, tuple[tuple[str, str], ...]]:
        """What a bundle knows the result of `compile` by: a key, and the hashes of its headers."""
        trace = self._traced_for(_native.card_of(gpu))
        return trace.identify(self.name, out_idx, dict(pass_configs or {}), compile_flags)

    def agrees_on_outputs(self, plan: dict[str, Any], out_idx: int | Sequence[int] | None) -> bool:
        """Whether `out_idx` means here what it did to the compiler that made this plan from the source."""
        return True

    def describe_values(self) -> dict[str, str]:
        """The plain ones that it was traced with, for a message."""
        captured = _plain(sources.contents_of(self._description.cells))
        return captured | self.factory_values | _plain(self._values | self.consts)


def _plain(values: Mapping[str, object]) -> dict[str, str]:
    return {
        name: str(value) if isinstance(value, dtype) else repr(value)
        for name, value in values.items()
        if isinstance(value, int | float | str | None)
    }


def _annotation_of(function: FunctionType, description: sources.Description, name: str) -> object:
    annotation = function.__annotations__.get(name)
    return description.evaluate(annotation) if type(annotation) is str else annotation


def prim_func(func: Any = None, **options: object) -> Any:
    if func is None:
        return prim_func
    function = inspect.unwrap(func)
    description = sources.describe(function)
    annotations = {
        name: None if in_body else _annotation_of(function, description, name)
        for name, _, in_body in description.definition.parameters
    }
    return PrimFunc(function, description, annotations)


class KernelFunction:
    """What `jit` decorates: a factory of a `@T.prim_func`, or an eager function, whose own body is the kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._receiver = (function.__self__,) if isinstance(function, MethodType) else ()
        self._inner = inspect.unwrap(function.__func__ if isinstance(function, MethodType) else function)
        # These two must be taken now. Parsing can wait for the first call.
        self._text = sources.text_of(self._inner) if isinstance(self._inner, FunctionType) else ""
        self._captured = sources.capture(self._inner) if self._text else {}

    @functools.cached_property
    def _description(self) -> sources.Description | None:
        """None for a factory."""
        definition = sources.find_definition(self._inner) if self._text else None
        if definition is None:
            # `describe` then says that the source is missing.
            is_eager = isinstance(self._inner, FunctionType) and "Kernel" in self._inner.__code__.co_names
        else:
            is_eager = definition.is_eager or self._has_tensor_alias(definition)
        return sources.describe(self._inner, self._captured) if is_eager else None

    @property
    def is_eager(self) -> bool:
        return self._description is not None

    def _has_tensor_alias(self, definition: _native.Definition) -> bool:
        return "prim_func" not in definition.source and any(map(_is_tensor_type, self._inner.__annotations__.values()))

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self._inner if self.is_eager else self.function)

    @functools.cached_property
    def roles(self) -> dict[str, Role]:
        """Of each parameter, in order. All of a factory's are "host"."""
        if self._description is None:
            return dict.fromkeys(self._signature.parameters, "host")
        return {
            name: "tensor" if is_tensor else self._role_of(self._description, name, in_body)
            for name, is_tensor, in_body in self._description.definition.parameters[len(self._receiver) :]
        }

    def _role_of(self, description: sources.Description, name: str, in_body: str | None) -> Role:
        try:
            annotation = description.evaluate(in_body) if in_body else _annotation_of(self._inner, description, name)
        except Exception:  # It uses a variable of the body, or a name that only a type checker sees.
            return "tensor" if in_body else "host"
        return "scalar" if isinstance(annotation, dtype) else "tensor" if _is_tensor_type(annotation) else "host"

    def trace(self, args: Sequence[object], kwargs: Mapping[str, object], gpu: str | None = None) -> PrimFunc:
        """Keeps nothing. A tensor may be left out, or be a `T.Tensor(...)`; a spare keyword gives a `T.const`."""
        token = _chosen_gpu.set(gpu or _chosen_gpu.get())
        try:
            if self._description is not None:
                return self._trace_body(self._description, (*self._receiver, *args), kwargs)
            made = self.function(*args, **kwargs)
        finally:
            _chosen_gpu.reset(token)
        if not isinstance(made, PrimFunc):
            name = getattr(self.function, "__name__", self.function)
            raise KernelError(f"`{name}` must return a `@T.prim_func`, but it returns {made!r}")
        with contextlib.suppress(TypeError, ValueError):
            bound = self._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            made.factory_values = _plain(bound.arguments)
        return made

    def _trace_body(
        self, description: sources.Description, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> PrimFunc:
        parameters = self._signature.parameters
        spare = {name: value for name, value in kwargs.items() if name not in parameters}
        takes_spare = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        bound = self._signature.bind_partial(
            *args, **{n: v for n, v in kwargs.items() if takes_spare or n in parameters}
        )
        bound.apply_defaults()
        for name, role in self.roles.items():
            if role == "host" and name not in bound.arguments:
                raise TypeError(f"`{self._inner.__name__}` needs an argument for `{name}`")
        annotations = {
            name: None if in_body else _annotation_of(self._inner, description, name)
            for name, _, in_body in description.definition.parameters
            if self.roles.get(name, "host") != "host"
        }
        return PrimFunc(self._inner, description, annotations, dict(bound.arguments), spare)


def _is_tensor_type(annotation: object) -> bool:
    return isinstance(annotation, Value) and (
        annotation._kind == "tensor type" or annotation._name in ("T.Tensor", "T.StridedTensor", "T.ptr")
    )
