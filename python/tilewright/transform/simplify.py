"""Every kernel is simplified when it is compiled, so these leave what they are given as it is."""

from typing import TypeVar

_Given = TypeVar("_Given")


def simplify_prim_func(func: _Given) -> _Given:
    return func


def apply_simplify(stmt: _Given, inline_let: bool = False) -> _Given:
    return stmt
