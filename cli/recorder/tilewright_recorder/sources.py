"""Reads the program's own files, to name a function or a call in a way that survives edits."""

import ast
import functools
import linecache
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from .settings import settings

Def = ast.FunctionDef | ast.AsyncFunctionDef


@functools.cache
def key_of(file: str) -> str:
    """The path from the project's root. An installed copy of one of its files counts as that file."""
    path = os.path.realpath(file)
    for folder in sys.path:
        if os.path.basename(folder) in ("site-packages", "dist-packages"):
            inner = os.path.relpath(path, os.path.realpath(folder))
            for candidate in () if inner.startswith("..") else (inner, os.path.join("src", inner)):
                if os.path.isfile(os.path.join(settings.root, candidate)):
                    return candidate
    return os.path.relpath(path, settings.root)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """What is under a function or a module, less the bodies of the functions in it."""
    pending = list(node.body) if isinstance(node, Def | ast.Module) else [node]
    while pending:
        inner = pending.pop()
        yield inner
        if not isinstance(inner, Def):
            pending.extend(ast.iter_child_nodes(inner))  # type: ignore[arg-type]


def mentions(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Load)}


def _literal(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Raises ValueError for anything but a literal, a name or a chain of attributes."""
    if isinstance(node, ast.Name) and node.id in names:
        return names[node.id]
    if isinstance(node, ast.Attribute) and hasattr(owner := _literal(node.value, names), node.attr):
        return getattr(owner, node.attr)
    return ast.literal_eval(node)


@dataclass(eq=False)
class Function:
    """A `def`, or with an empty name a whole file."""

    file: "File"
    node: Def | ast.Module
    name: str  # "outer.inner", and "#2" after that of the second to have it.
    outer: "Function | None"

    @functools.cached_property
    def parameters(self) -> list[str]:
        if isinstance(self.node, ast.Module):
            return []
        given = self.node.args
        every = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
        return [parameter.arg for parameter in every if parameter]

    @functools.cached_property
    def assigned(self) -> set[str]:
        names = (node for node in _own_nodes(self.node) if isinstance(node, ast.Name))
        return {name.id for name in names if not isinstance(name.ctx, ast.Load)}

    @functools.cached_property
    def computed(self) -> set[str]:
        """The names that it binds other than to a literal."""
        names = set()
        literal_targets: set[ast.AST] = set()
        for node in _own_nodes(self.node):
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
                literal_targets.update(node.targets)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in literal_targets:
                names.add(node.id)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name)
        return names

    @functools.cached_property
    def mentions(self) -> set[str]:
        return mentions(self.node)

    @functools.cached_property
    def globals_needed(self) -> list[str]:
        """The module's computed names that it reads, by itself or through other statements of the module."""
        whole = self.file.module
        assert isinstance(whole.node, ast.Module)
        statements = [node for node in _own_nodes(whole.node) if isinstance(node, Def | ast.Assign | ast.AnnAssign)]
        needed = self.mentions - self.assigned - set(self.parameters)
        pending = list(needed)
        while pending:
            name = pending.pop()
            for statement in statements:
                if isinstance(statement, Def):
                    binds = statement.name == name
                else:
                    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                    binds = any(getattr(node, "id", "") == name for target in targets for node in ast.walk(target))
                if binds:
                    pending.extend(found := mentions(statement) - needed)
                    needed |= found
        return sorted(needed & (whole.computed | self.file.declared_global))

    def defaults(self, names: Mapping[str, Any]) -> dict[str, Any]:
        """Those that can be read off the source and the module's `names`."""
        if isinstance(self.node, ast.Module):
            return {}
        given = self.node.args
        positional = zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False)
        found = {}
        for parameter, default in [*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True)]:
            try:
                if default:
                    found[parameter.arg] = _literal(default, names)
            except (ValueError, TypeError):
                continue
        return found

    def calls_of(self, name: str) -> list[ast.Call]:
        """`name(...)`, `x.name(...)` and `name.compile(...)`, in source order."""

        def callee(node: ast.expr) -> str:
            if isinstance(node, ast.Attribute):
                return callee(node.value) if node.attr == "compile" and name != "compile" else node.attr
            return node.id if isinstance(node, ast.Name) else ""

        calls = [node for node in _own_nodes(self.node) if isinstance(node, ast.Call) and callee(node.func) == name]
        return sorted(calls, key=lambda call: (call.lineno, call.col_offset))


@dataclass(eq=False)
class File:
    path: str
    tree: ast.Module
    by_line: dict[int, Function] = field(default_factory=dict)
    declared_global: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.key = key_of(self.path)
        self.module = Function(self, self.tree, "", None)
        self._index(self.tree, "", None, {})

    def _index(self, parent: ast.AST, prefix: str, outer: Function | None, counts: dict[str, int]) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, Def):
                name = prefix + node.name
                counts[name] = counts.get(name, 0) + 1
                function = Function(self, node, name + (f"#{counts[name]}" if counts[name] > 1 else ""), outer)
                self.by_line[node.decorator_list[0].lineno if node.decorator_list else node.lineno] = function
                self._index(node, name + ".", function, counts)
            elif isinstance(node, ast.Global):
                self.declared_global.update(node.names)
            elif not isinstance(node, ast.expr):
                self._index(node, prefix + node.name + "." if isinstance(node, ast.ClassDef) else prefix, outer, counts)


@functools.cache
def _read(path: str) -> File | None:
    try:
        return (
            File(os.path.abspath(path), ast.parse("".join(linecache.getlines(path)))) if os.path.isfile(path) else None
        )
    except (SyntaxError, ValueError):
        return None


def function_of(code: CodeType) -> Function | None:
    """None for a lambda, and for code that is in no file."""
    file = _read(code.co_filename)
    if file and code.co_name == "<module>":
        return file.module
    function = file.by_line.get(code.co_firstlineno) if file else None
    return function if function and getattr(function.node, "name", "") == code.co_name else None
