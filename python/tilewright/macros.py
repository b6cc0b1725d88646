"""`T.macro` and `T.meta_class`: functions that the evaluator expands where a kernel calls them."""

from __future__ import annotations

import dis
import functools
from types import FunctionType, MethodType
from typing import Any

from . import sources
from .values import Value, apply, language_function


class Macro:
    def __init__(self, function: FunctionType, *, is_inline: bool = False) -> None:
        """One that is inline is always a method, and reads its closure only when it is used."""
        self.description = sources.describe(function, {} if is_inline else None)
        self._is_method = is_inline or function.__code__.co_varnames[: function.__code__.co_argcount][:1] == ("self",)
        functools.update_wrapper(self, function)

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return apply("call", self, *arguments, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return MethodType(self, instance) if self._is_method and instance is not None else self


def macro(func: Any = None) -> Any:
    if func is None:
        return macro
    if isinstance(func, Value):
        return language_function("macro")(func)
    return func if isinstance(func, Macro) else Macro(func)


def inline(func: Any) -> Any:
    return Macro(func, is_inline=True) if isinstance(func, FunctionType) else macro(func)


def meta_class(cls: Any) -> Any:
    """Makes a macro of each method that assigns to an element."""
    if isinstance(cls, Value):
        return language_function("meta_class")(cls)
    for name, member in list(vars(cls).items()):
        if isinstance(member, FunctionType) and not name.startswith("__"):
            steps = {instruction.opname for instruction in dis.get_instructions(member)}
            if steps & {"STORE_SUBSCR", "STORE_SLICE"}:
                setattr(cls, name, Macro(member, is_inline=True))
    return cls
