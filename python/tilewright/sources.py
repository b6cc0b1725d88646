"""Finds the source of a function that is to be traced, and what its names hold."""

from __future__ import annotations
import __future__

import functools
import linecache
import re
import sys
import weakref
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from . import _native
from .errors import KernelError

# By the identity of a code object, since two that differ only in their annotations are equal.
_texts: dict[int, tuple[weakref.ref[CodeType], str]] = {}
_parse = functools.lru_cache(maxsize=64)(_native.parse)


class Description(NamedTuple):
    """What the evaluator needs to run a function."""

    definition: _native.Definition
    globals: dict[str, Any]
    cells: dict[str, CellType]
    defaults: dict[str, Any]

    def evaluate(self, expression: str) -> Any:
        return eval(f"({expression})", self.globals, contents_of(self.cells))

    def snapshot(self) -> Description:
        """The same, whatever its names are bound to later."""
        names = {name: self.globals[name] for name in _words_of(self.definition) if name in self.globals}
        return self._replace(
            globals={"__package__": self.globals.get("__package__"), **names},
            cells={name: CellType(value) for name, value in contents_of(self.cells).items()},
        )


def contents_of(cells: dict[str, CellType]) -> dict[str, Any]:
    contents = {}
    for name, cell in cells.items():
        try:
            contents[name] = cell.cell_contents
        except ValueError:  # It is not bound yet.
            continue
    return contents


@functools.lru_cache(maxsize=256)
def _words_of(definition: _native.Definition) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", definition.source))


def _keep(code: CodeType, text: str) -> None:
    _texts[id(code)] = weakref.ref(code, functools.partial(_texts.pop, id(code))), text
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _keep(constant, text)


def text_of(function: FunctionType) -> str:
    """The file is read once for a function and all that it encloses, so a later edit does not reach them."""
    code = function.__code__
    if id(code) not in _texts:
        linecache.checkcache(code.co_filename)
        text = "".join(linecache.getlines(code.co_filename, function.__globals__)) or _command_of(code)
        _keep(code, text)
    return _texts[id(code)][1]


def find_definition(function: FunctionType) -> _native.Definition | None:
    code = function.__code__
    for name, first, last, definition in _parse(code.co_filename, text_of(function)):
        if name == code.co_name and first <= code.co_firstlineno <= last:
            count = code.co_argcount + code.co_kwonlyargcount
            if {parameter[0] for parameter in definition.parameters} >= set(code.co_varnames[:count]):
                return definition
    return None


def _command_of(code: CodeType) -> str:
    """The program of `python -c`."""
    words = sys.orig_argv
    return words[words.index("-c") + 1] if code.co_filename == "<string>" and "-c" in words[:-1] else ""


def capture(function: FunctionType) -> dict[str, Any]:
    """The variables of the functions around this one, as they are now. TileLang too reads them at the `def`."""
    code = function.__code__
    names = contents_of(dict(zip(code.co_freevars, function.__closure__ or (), strict=True)))
    # A name that only a postponed annotation uses is in no closure.
    if code.co_flags & __future__.annotations.compiler_flag or str in map(type, function.__annotations__.values()):
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            if any(constant is code for constant in frame.f_code.co_consts):
                code = frame.f_code
                names = names if frame.f_locals is frame.f_globals else {**frame.f_locals, **names}
    return names


def describe(function: Any, captured: dict[str, Any] | None = None) -> Description:
    if not isinstance(function, FunctionType):
        raise TypeError(f"only a function can be traced, not {function!r}")
    code = function.__code__
    definition = find_definition(function)
    if definition is None:
        raise KernelError(
            f"the source of `{function.__name__}` is not at {code.co_filename}:{code.co_firstlineno}. "
            "A traced function must be a `def` in a file that has not changed since it was imported, or in `linecache`"
        )
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    # One that was not bound yet, such as the function's own name, is read when it is used.
    seen = cells.keys() | (_words_of(definition) - set(code.co_names))
    captured = capture(function) if captured is None else captured
    cells |= {name: CellType(value) for name, value in captured.items() if name in seen}
    fallbacks = function.__defaults__ or ()
    defaults = dict(zip(code.co_varnames[code.co_argcount - len(fallbacks) :], fallbacks, strict=False))
    return Description(definition, function.__globals__, cells, defaults | (function.__kwdefaults__ or {}))
