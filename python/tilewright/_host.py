"""What the evaluator asks of Python while it traces. `python::Host` and `python/native` call these by name."""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import linecache
import numbers
import operator
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from .errors import Finding, KernelError, TilewrightError, UnsupportedError
from .macros import Macro
from .values import Value, dtype
from .values import make_dtype as make_dtype
from .values import make_value as make_value

# They need a frame of the kernel's, or work on the evaluator's own functions.
_EVALUATORS_OWN = {
    id(getattr(builtins, name)): name
    for name in ("range", "super", "property", "staticmethod", "classmethod", "locals", "globals", "eval", "exec")
}
_ARITHMETIC = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul",
    "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{spelling: getattr(operator, f"__{name}__") for spelling, name in _ARITHMETIC.items()},
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
}  # fmt: skip

attribute, set_attribute, delete_attribute = getattr, setattr, delattr
item, set_item, delete_item = operator.getitem, operator.setitem, operator.delitem
truth, elements, iterate = bool, tuple, iter
keywords, make_set, make_range, make_super, matches = dict, set, range, super, isinstance


def classify(value: Any) -> tuple[str, Any]:
    """What the evaluator should make of an object that is no plain number, string or container."""
    kind = type(value)
    if isinstance(value, Value):
        return "value", value._recipe
    if kind is dtype:
        return "dtype", str(value)
    if kind is Macro:
        return "macro", value.description
    if id(value) in _EVALUATORS_OWN:
        return "builtin", _EVALUATORS_OWN[id(value)]
    if value is int or value is float or value is bool:
        return "type", value.__name__
    if kind is int and abs(value) < 1 << 127:
        return "wide", (value >> 64, (value + (1 << 63)) % (1 << 64) - (1 << 63))
    if kind is range and max(map(abs, (value.start, value.stop, value.step))) < 1 << 63:
        return "range", (value.start, value.stop, value.step)
    if kind is slice or value is ...:
        return "slice", (None, None, "...") if value is ... else (value.start, value.stop, value.step)
    if issubclass(kind, str):
        return "plain", str.__str__(value)
    if issubclass(kind, os.PathLike):
        return "path", os.fsdecode(value)
    if kind.__module__ == "torch" and kind.__name__ == "dtype":
        return "torch", str(value).removeprefix("torch.")
    if kind.__module__ == "numpy" and (isinstance(value, numbers.Real) or kind.__name__ in ("bool", "bool_")):
        return "plain", value.item()
    return "handle", "class" if isinstance(value, type) else "function" if callable(value) else kind.__name__


def make_torch_dtype(name: str) -> Any:
    return getattr(importlib.import_module("torch"), name)


def binary(spelling: str, left: Any, right: Any) -> Any:
    return _OPERATORS[spelling](left, right)


def update(spelling: str, left: Any, right: Any) -> Any:
    return getattr(operator, "i" + _ARITHMETIC[spelling])(left, right)


def unary(spelling: str, operand: Any) -> Any:
    return -operand if spelling == "-" else +operand if spelling == "+" else ~operand


def interpolate(value: Any, conversion: str, specification: str) -> str:
    converters: dict[str, Callable[[Any], str]] = {"r": repr, "s": str, "a": ascii}
    return format(converters[conversion](value) if conversion else value, specification)


def literal(source: str) -> Any:
    return ast.literal_eval(f"({source})")


def pairs(mapping: Any) -> tuple[Any, ...]:
    return tuple(dict(mapping).items())


Clause = tuple[Callable[[], Any], Callable[[Any], None] | None]


def generate(first: Any, element: Callable[[], Any], clauses: tuple[Clause, ...]) -> Iterator[Any]:
    """A generator expression. A clause gives its iterable and binds its target, or gives its condition."""

    def run(at: int, items: Iterator[Any] | None = None) -> Iterator[Any]:
        if at == len(clauses):
            yield element()
            return
        subject, bind = clauses[at]
        if bind is None:
            yield from run(at + 1) if subject() else ()
            return
        for each in subject() if items is None else items:
            bind(each)
            yield from run(at + 1)

    return run(0, iter(first))


def advance(iterator: Iterator[Any]) -> tuple[Any, ...]:
    for following in iterator:
        return (following,)
    return ()


def enter(manager: Any) -> Any:
    if not hasattr(type(manager), "__enter__"):
        raise TypeError(f"{type(manager).__name__!r} object does not support the context manager protocol")
    return type(manager).__enter__(manager)


def leave(manager: Any, raised: BaseException | None) -> bool:
    details = (None, None, None) if raised is None else (type(raised), raised, raised.__traceback__)
    return bool(type(manager).__exit__(manager, *details))


def throw(exception: Any) -> None:
    raise exception


def import_module(names: dict[str, Any], imported: str, bound: str) -> ModuleType:
    importlib.import_module(imported)
    return sys.modules[bound]


def import_from(names: dict[str, Any], module: str, name: str) -> Any:
    relative = module.lstrip(".")
    found = __import__(relative, names, None, (name,), len(module) - len(relative))
    if not hasattr(found, name):
        raise ImportError(f"cannot import name {name!r} from {found.__name__!r}")
    return getattr(found, name)


def _import_ours(name: str, names: Any = None, local: Any = None, taken: Any = (), level: int = 0) -> ModuleType:
    """An installed TileLang may be in the process too."""
    top, dot, rest = name.partition(".")
    ours = {"tilelang": "tilewright", "tvm": "tilewright.tvm"}.get(top, top)
    return __import__(ours + dot + rest, names, local, taken, level)


@functools.cache
def _load_library(path: str, text: str) -> ModuleType:
    module = ModuleType("tilewright._library_" + path.rpartition("/")[2].removesuffix(".py"))
    sys.modules[module.__name__] = module
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import_ours}
    linecache.cache[path] = len(text), None, text.splitlines(keepends=True), path
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return module


def library(path: str, text: str, name: str) -> Any:
    """The parts of the language that are written in it run as Python, so that a program can derive from them."""
    return getattr(_load_library(path, text), name)


@functools.cache
def _combine(ours: type[TilewrightError], also: str) -> type[TilewrightError]:
    members = {"__module__": ours.__module__, "__reduce__": lambda self: (ours, (str(self), self.findings))}
    return type(ours.__name__, (ours, getattr(builtins, also)), members) if hasattr(builtins, also) else ours


def make_error(text: str, rows: tuple[tuple[Any, ...], ...], also: str) -> TilewrightError:
    findings = tuple(Finding(*row) for row in rows)
    codes = {finding.code for finding in findings}
    if codes == {"unsupported"}:
        return _combine(UnsupportedError, also)(text, findings)
    return _combine(TilewrightError if codes <= {"internal-error"} else KernelError, also)(text, findings)


def add_note(exception: BaseException, note: str) -> BaseException:
    exception.add_note(note)
    return exception
