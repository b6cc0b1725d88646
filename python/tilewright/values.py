"""The compiler's values as plain Python sees them: dtypes, sizes, tensor types, layouts and a kernel's buffers.

A `Value` holds nothing of the compiler. It remembers the step that made it, and each trace takes that step again.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, MethodType, NotImplementedType
from typing import Any

from . import _native

Step = tuple[str, tuple[Any, ...], dict[str, Any]]


def apply(operation: str, *operands: object, **keywords: object) -> Any:
    """Has the evaluator do something: in the trace that is under way, if there is one."""
    return _apply(operation, operands, keywords)


def _apply(operation: str, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    result, made = _native.apply(operation, operands, keywords)
    if made:
        step = (operation, _map(operands, _same), _map(keywords, _same))
        for value, path in made:
            object.__setattr__(value, "_recipe", (step, *path))
    return result


def _same(item: object) -> object:
    return item


def _map(item: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of the containers in `item`, with everything else changed."""
    if type(item) in (tuple, list):
        return type(item)([_map(part, change) for part in item])
    if type(item) is dict:
        return {key: _map(part, change) for key, part in item.items()}
    return change(item)


class _Formula:
    """A function that a layout calls on symbols. What it gave then is kept, since its closure may change later."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._calls: dict[int, tuple[tuple[Any, ...], Any]] = {}

    def __call__(self, *symbols: Any) -> Any:
        if not all(isinstance(symbol, Value) and symbol._recipe is None for symbol in symbols):
            return self._function(*symbols)
        if len(symbols) not in self._calls:
            result = self._function(*symbols)
            self._calls[len(symbols)] = symbols, _map(result, _same)
            return result
        first_symbols, result = self._calls[len(symbols)]
        done = dict(zip(map(id, first_symbols), symbols, strict=True))

        def redo(item: Any) -> Any:
            if id(item) not in done and isinstance(item, Value) and item._recipe is not None:
                (operation, *parts), *path = item._recipe
                changed: list[bool] = []

                def note(part: Any) -> Any:
                    changed.append(redo(part) is not part)
                    return redo(part)

                operands, keywords = _map(parts, note)
                again = any(changed) and _apply(operation, operands, keywords)
                done[id(item)] = functools.reduce(lambda whole, at: whole[at], path, again) if any(changed) else item
            return done.get(id(item), item)

        return _map(result, redo)


def _as_argument(item: object) -> object:
    return _Formula(item) if isinstance(item, FunctionType | MethodType | functools.partial) else item


def _operator(spelling: str, *, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    if is_reflected:
        return lambda self, other: _apply("binary", (spelling, other, self), {})
    return lambda self, other: _apply("binary", (spelling, self, other), {})


class Either(tuple[Any, ...]):
    """`T.int32 | None` and its kin, which annotations and `isinstance` take."""

    def __or__(self, other: object) -> Either:
        return Either((*self, other))

    __ror__ = __or__


class Value:
    """Anything that only the evaluator has a model of."""

    __slots__ = ("__weakref__", "_kind", "_name", "_recipe")
    _kind: str
    _name: str
    _recipe: tuple[Any, ...] | None
    # NumPy's scalars then leave an operation to our reflected method.
    __array_ufunc__ = None

    def __init__(self, kind: str, name: str) -> None:
        for slot, content in (("_kind", kind), ("_name", name), ("_recipe", None)):
            object.__setattr__(self, slot, content)

    def __repr__(self) -> str:
        return self._name or f"<{self._kind}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__name__":
            raise AttributeError(f"a {self._kind} has no attribute {name!r}")
        return _apply("attribute", (self, name), {})

    def __setattr__(self, name: str, value: object) -> None:
        _apply("set_attribute", (self, name, value), {})

    def __getitem__(self, index: object) -> Any:
        return _apply("item", (self, index), {})

    def __setitem__(self, index: object, value: object) -> None:
        _apply("set_item", (self, index, value), {})

    def __iter__(self) -> Iterator[Any]:
        items: Sequence[Any] = _apply("elements", (self,), {})
        return iter(items)

    def __copy__(self) -> Value:
        return self

    def __deepcopy__(self, memo: object) -> Value:
        return self

    def __enter__(self) -> Any:
        return _apply("enter", (self,), {})

    def __exit__(self, *exception: object) -> None:
        pass


class Operand(Value):
    """A value of a kernel, or a size that is known at launch. An operator on it builds an expression."""

    __slots__ = ()
    __hash__ = object.__hash__
    __add__, __radd__ = _operator("+"), _operator("+", is_reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", is_reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", is_reflected=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", is_reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", is_reflected=True)
    __pow__, __rpow__ = _operator("**"), _operator("**", is_reflected=True)
    __and__, __rand__ = _operator("&"), _operator("&", is_reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", is_reflected=True)
    __xor__, __rxor__ = _operator("^"), _operator("^", is_reflected=True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", is_reflected=True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", is_reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")

    def _compare(self, spelling: str, other: object) -> Any:
        is_number = isinstance(other, Operand) or (not isinstance(other, Value) and hasattr(other, "__float__"))
        return _apply("binary", (spelling, self, other), {}) if is_number else NotImplemented

    def __eq__(self, other: object) -> Any:
        return self._compare("==", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("!=", other)

    def __neg__(self) -> Any:
        return apply("unary", "-", self)

    def __pos__(self) -> Any:
        return apply("unary", "+", self)

    def __invert__(self) -> Any:
        return apply("unary", "~", self)

    def __bool__(self) -> bool:
        return bool(apply("truth", self))

    def __index__(self) -> int:
        number: int | None = apply("index", self)
        if number is None:
            raise TypeError(f"a {self._kind} is not an int that Python can use")
        return number

    def __int__(self) -> int:
        return int(apply("builtin", "int", self)) if not hasattr(self, "value") else int(self.value)

    def __float__(self) -> float:
        return float(apply("builtin", "float", self)) if not hasattr(self, "value") else float(self.value)

    def __repr__(self) -> str:
        return str(getattr(self, "name", None) or getattr(self, "value", f"<{self._kind}>"))


class Buffer(Operand):
    """Its operators only say that it must be indexed."""

    __slots__ = ()
    __hash__ = object.__hash__

    def _compare(self, spelling: str, other: object) -> NotImplementedType:
        return NotImplemented  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return True


class Function(Value):
    """A function or a class of the language, or a function that a kernel defines."""

    __slots__ = ()

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        operands = (self, *map(_as_argument, arguments))
        return _apply("call", operands, {name: _as_argument(value) for name, value in keywords.items()})

    def __instancecheck__(self, instance: object) -> bool:
        if not isinstance(instance, Value):
            return False
        kinds = _INSTANCES.get(self._name.rpartition(".")[2])
        return instance._kind in kinds if kinds else bool(apply("builtin", "isinstance", instance, self))

    def __or__(self, other: object) -> Either:
        return Either((self, other))

    __ror__ = __or__


class Missing(Function):
    """A name of TileLang's that we lack. It can be imported, and is `unsupported` where it is used."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __bool__(self) -> bool:
        return bool(apply("truth", self))

    def __getitem__(self, index: object) -> Any:
        return self

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type("Missing", (), {"__new__": lambda *_, **__: self()}),)


class Items(Value):
    """What a generator function in a kernel's body gives."""

    __slots__ = ()

    def __iter__(self) -> Items:
        return self

    def __next__(self) -> Any:
        item = apply("builtin", "next", self, self)
        if item is self:
            raise StopIteration
        return item


_INSTANCES = {
    "Layout": ("layout", "fragment layout"),
    "Fragment": ("fragment layout",),
    "Tensor": ("buffer", "tensor type"),
    "StridedTensor": ("buffer", "tensor type"),
    "Buffer": ("buffer", "tensor type"),
}
_CLASSES: dict[str, type[Value]] = {
    "buffer": Buffer,
    "variable": Operand,
    "slice of a buffer": Operand,
    "pointer": Operand,
    "function": Function,
    "class": Function,
    "layout": Function,
    "fragment layout": Function,
    "unknown": Missing,
    "iterator": Items,
}


def make_value(kind: str, name: str) -> Value:
    return (Operand if kind.startswith(("run-time", "vector")) else _CLASSES.get(kind, Value))(kind, name)


@functools.cache
def language_function(name: str) -> Any:
    """The evaluator's own `T.name`."""
    return apply("name", "T", name)


class dtype(str):
    """`T.float16`. It is its name, and casts when it is called."""

    __slots__ = ()

    def __new__(cls, value: Any) -> dtype:
        return value if isinstance(value, dtype) else _dtype_of(value)

    def __repr__(self) -> str:
        return f"dtype({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype, (str(self),)

    def __call__(self, *values: object) -> Any:
        return apply("call", self, *values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"a dtype has no attribute {name!r}")
        return _dtype_attribute(self, name)

    def __or__(self, other: object) -> Either:
        return Either((self, other))

    __ror__ = __or__

    def as_torch(self) -> Any:
        return _as_torch(self)


@functools.cache
def make_dtype(name: str) -> dtype:
    return str.__new__(dtype, name)


@functools.cache
def _dtype_of(value: Any) -> dtype:
    if getattr(value, "__module__", type(value).__module__).startswith("numpy"):
        import numpy

        value = numpy.dtype(value).name
    result: dtype = language_function("dtype")(value)
    return result


@functools.cache
def _dtype_attribute(of: dtype, name: str) -> Any:
    return apply("attribute", of, name)


@functools.cache
def _as_torch(of: dtype) -> Any:
    return _dtype_attribute(of, "as_torch")()
