"""Remakes a kernel's function so that every name in it means upstream's `T`, dtype, symbol or macro, and not ours.

No file is run again, and nothing of the caller's is changed: what refers to nothing of ours is left as it is.
"""

import builtins
import copy
import enum
import functools
import importlib
import operator
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..aliasing import ROOTS
from ..backend.target import Target
from ..errors import UnsupportedError
from ..macros import Macro
from ..tracing import PrimFunc
from ..transform.simplify import Pruned, apply_simplify
from ..values import Value, dtype
from .upstream import in_upstream

_BINARY = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "&": "and_",
    "|": "or_",
    "^": "xor",
    "<<": "lshift",
    ">>": "rshift",
    "<": "lt",
    "<=": "le",
    ">": "gt",
    ">=": "ge",
    "==": "eq",
    "!=": "ne",
}
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}


def _is_ours(value: object) -> bool:
    is_named = isinstance(value, FunctionType | type)
    home = value.__name__ if isinstance(value, ModuleType) else (value if is_named else type(value)).__module__
    return isinstance(home, str) and home.partition(".")[0] == "tilewright"


def _uses_ours(names: Mapping[str, object]) -> bool:
    return any(map(_is_ours, list(names.values())))


def _words_in(constants: Iterable[object]) -> Iterator[str]:
    """An annotation that is kept as text names things too."""
    for constant in constants:
        if isinstance(constant, tuple):
            yield from _words_in(constant)
        elif isinstance(constant, str) and "." in constant and "\n" not in constant:
            yield from re.findall(r"\w+", constant)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    yield from _words_in(code.co_consts)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _upstreams(path: str) -> Any:
    """What upstream has at a dotted path of ours, or of the evaluator's."""
    for theirs, ours in (*reversed(ROOTS.items()), ("tilelang.language", "T")):
        if f"{path}.".startswith(f"{ours}."):
            path = theirs + path.removeprefix(ours)
            break
    with in_upstream():
        root, *parts = path.split(".")
        found = importlib.import_module(root)
        for part in parts:
            found = (
                getattr(found, part) if hasattr(found, part) else importlib.import_module(f"{found.__name__}.{part}")
            )
        return found


class Translator:
    def __init__(self) -> None:
        # A symbol has identity, so each object is translated once. The original is kept so that its id stays its own.
        self._done: dict[int, tuple[object, Any]] = {}

    def carry(self, value: Any) -> Any:
        if type(value) in (int, float, bool, str, type(None)) or type(value).__module__ in ("torch", "numpy"):
            return value
        if isinstance(value, tuple | list):
            items = [self.carry(item) for item in value]
            if all(map(operator.is_, items, value)):
                return value
            return self.carry(type(value))(*items) if hasattr(value, "_fields") else type(value)(items)
        if type(value) is dict:
            carried = {self.carry(key): self.carry(item) for key, item in value.items()}
            is_same = all(map(operator.is_, (*carried, *carried.values()), (*value, *value.values())))
            return value if is_same else carried
        if id(value) not in self._done:
            self._done[id(value)] = value, value
            self._done[id(value)] = value, self._own(value) if _is_ours(value) else self._authors(value)
        return self._done[id(value)][1]

    def _own(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return _upstreams(value.__name__)
        if isinstance(value, dtype):
            return _upstreams("T.dtype")(str(value))
        if isinstance(value, Value):
            return self._replay(value)
        if isinstance(value, Macro):
            return _upstreams("T.macro")(self.carry(value.__wrapped__))  # type: ignore[attr-defined]
        if isinstance(value, PrimFunc):
            return self._prim_func(value)
        if isinstance(value, Target):
            return {"kind": "cuda", "arch": value.arch}
        if isinstance(value, enum.Enum):
            return self.carry(type(value))[value.name]
        if isinstance(value, FunctionType | type):
            for home in (value.__module__, "T", "tilewright"):
                try:
                    return _upstreams(f"{home}.{value.__name__}")
                except (ImportError, AttributeError):
                    continue
        return getattr(value, "_function", value)

    def _replay(self, value: Value) -> Any:
        if value._recipe is None:
            raise UnsupportedError(f"{value!r} cannot be handed to upstream")
        step, *path = value._recipe
        if id(step) not in self._done:
            self._done[id(step)] = step, self._perform(*step)
        return functools.reduce(operator.getitem, path, self._done[id(step)][1])

    def _perform(self, operation: str, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        first, *rest = self.carry(operands)
        match operation:
            case "name":
                return _upstreams(f"{first}.{rest[0]}")
            case "call" | "builtin":
                return (first if operation == "call" else getattr(builtins, first))(*rest, **self.carry(keywords))
            case "binary" | "unary":
                return getattr(operator, (_BINARY if operation == "binary" else _UNARY)[first])(*rest)
            case "attribute":
                return getattr(first, rest[0])
            case "item":
                return first[rest[0]]
        return list(first)

    def _prim_func(self, traced: PrimFunc) -> Any:
        """Its names may have been bound anew since it was traced."""
        then, function = traced._description, traced.function
        cells = tuple(then.cells.get(name, CellType()) for name in function.__code__.co_freevars)
        names = {**function.__globals__, **then.globals}
        remade = FunctionType(function.__code__, names, None, function.__defaults__, cells)
        remade.__annotations__ = {name: kind for name, kind in traced._annotations.items() if kind is not None}
        theirs = _upstreams("T.prim_func")(self._function(remade))
        return self.carry(apply_simplify)(theirs) if isinstance(traced, Pruned) else theirs

    def _authors(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            return self._function(value) if value.__closure__ or _uses_ours(value.__globals__) else value
        if isinstance(value, MethodType):
            return MethodType(self.carry(value.__func__), self.carry(value.__self__))
        if isinstance(value, functools.partial):
            return functools.partial(self.carry(value.func), *self.carry(value.args), **self.carry(value.keywords))
        if isinstance(value, property):
            return property(self.carry(value.fget), value.fset)
        if isinstance(value, staticmethod | classmethod):
            return type(value)(self.carry(value.__func__))
        if isinstance(value, ModuleType):
            return self._module(value) if _uses_ours(vars(value)) else value
        if hasattr(value, "cache_info"):
            inner = self.carry(value.__wrapped__)
            return value if inner is value.__wrapped__ else inner
        kind = value if isinstance(value, type) else type(value)
        home = sys.modules.get(kind.__module__)
        if isinstance(value, enum.Enum | enum.EnumType) or home is None or not _uses_ours(vars(home)):
            return value
        return self._class(value) if isinstance(value, type) else self._instance(value)

    def _module(self, module: ModuleType) -> ModuleType:
        view = ModuleType(module.__name__)
        vars(view)["__getattr__"] = lambda name: self.carry(getattr(module, name))
        return view

    def _class(self, kind: type) -> type:
        methods = (FunctionType, Macro, property, staticmethod, classmethod)
        members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
        carried = {name: self.carry(member) for name, member in members.items() if isinstance(member, methods)}
        changed = {name: member for name, member in carried.items() if member is not members[name]}
        return type(kind.__name__, (kind,), {**changed, "__slots__": ()}) if changed else kind

    def _instance(self, value: Any) -> Any:
        fields = getattr(value, "__dict__", {})
        kind, carried = self.carry(type(value)), self.carry(fields)
        if kind is type(value) and carried is fields:
            return value
        remade = copy.copy(value)
        object.__setattr__(remade, "__class__", kind)
        getattr(remade, "__dict__", {}).update(carried)
        return remade

    def _function(self, function: FunctionType) -> FunctionType:
        names = function.__globals__
        used = {*_names_in(function.__code__), *_words_in(function.__annotations__.values())}
        held = {name: names[name] for name in used if name in names}
        cells = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            try:
                cells[name] = cell.cell_contents
            except ValueError:
                continue
        parts = (held, cells, function.__defaults__, function.__kwdefaults__, function.__annotations__)
        carried = self.carry(parts)
        if carried is parts:
            return function
        held, cells, defaults, keyword_defaults, annotations = carried
        closure = tuple(
            CellType(cells[name]) if name in cells else CellType() for name in function.__code__.co_freevars
        )
        remade = FunctionType(function.__code__, {**names, **held}, function.__name__, defaults, closure)
        remade.__kwdefaults__, remade.__annotations__ = keyword_defaults, annotations
        remade.__qualname__ = function.__qualname__
        return remade
