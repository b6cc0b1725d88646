"""Sorts upstream's tests by what their source does. How a test ends has no say."""

import ast
import enum
import re
from collections.abc import Iterator

COMPARISON = re.compile(r"assert_?(all)?_?close|assert_equal|assert_consistent")
TEXT = re.compile(r"(get_)?(kernel|host)_source|_get_(ptx|sass)|export_(sources|ptx|sass)|get_launcher_cpp_code")
IR = re.compile(
    r"lower|script|astext|transform|post_order_visit|assert_structural_equal|IRModule|buffer_map|attrs|artifact|adapter"
    r"|register_cuda_postproc(_callback)?"
)
SEARCHES = {"count", "find", "rfind", "index", "search", "findall", "finditer", "match", "startswith"}
TEXT_NAME = re.compile(r"src|source|code|ptx|sass")


class Kind(enum.StrEnum):
    RESULT = "result"
    RESULT_AND_TEXT = "result and text"
    TEXT = "text"
    OTHER = "other"


def _name_of(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _is_kernel(node: ast.AST) -> bool:
    return isinstance(node, ast.With) and any(
        isinstance(item.context_expr, ast.Call) and _name_of(item.context_expr.func) == "Kernel" for item in node.items
    )


def _is_idle(node: ast.AST) -> bool:
    """Printing a kernel's text, or asserting that there is some, does not inspect it."""
    match node:
        case ast.Call(func=ast.Name(id="print")):
            return True
        case ast.Assert(test=ast.Compare(ops=[ast.IsNot()], comparators=[ast.Constant(value=None)])):
            return True
    return False


def _host_nodes(node: ast.AST) -> Iterator[ast.AST]:
    if not _is_kernel(node) and not _is_idle(node):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _host_nodes(child)


def searches_text(statement: ast.Assert) -> bool:
    """Whether an assertion looks into a string, by its operators and its names."""
    for node in ast.walk(statement):
        if isinstance(node, ast.In | ast.NotIn) or TEXT_NAME.search(_name_of(node)):
            return True
        if isinstance(node, ast.Attribute) and node.attr in SEARCHES:
            return True
    return False


def _seeks_a_string(statement: ast.Assert) -> bool:
    return any(
        isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In) and isinstance(node.left, ast.Constant)
        for node in ast.walk(statement.test)
    )


def _unused_values(nodes: list[ast.AST]) -> set[ast.AST]:
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    unused: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=function)) if name not in read:
                unused.add(function)
            case ast.Expr(value=ast.Call(func=function)):
                unused.add(function)
    return unused


def _kind_of(nodes: list[ast.AST]) -> Kind:
    unused = _unused_values(nodes)
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    called = [_name_of(node.func) for node in nodes if isinstance(node, ast.Call)]
    inspects = any(
        (TEXT.fullmatch(node.attr) and node not in unused) or IR.fullmatch(node.attr) for node in attributes
    ) or any(IR.fullmatch(name) for name in called)
    has_tensors = "get_profiler" in called or any(
        (isinstance(node, ast.keyword) and node.arg == "device") or _name_of(node) in ("cuda", "cpu", "item", "tolist")
        for call in nodes
        if isinstance(call, ast.Call)
        for node in (call.func, *call.keywords)
    )
    compares = any(COMPARISON.search(name) for name in called)
    asserts = any(
        isinstance(node, ast.Assert) and not (searches_text(node) if inspects else _seeks_a_string(node))
        for node in nodes
    )
    targets = {ast.unparse(node.value) for node in nodes if isinstance(node, ast.keyword) and node.arg == "target"}
    checks = (compares or (has_tensors and asserts)) and targets != {"'c'"}
    if inspects:
        return Kind.RESULT_AND_TEXT if checks else Kind.TEXT
    return Kind.RESULT if checks else Kind.OTHER


def kinds_of(source: str) -> dict[str, Kind]:
    """The kind of each top-level function and class, from its own code and that of all the others that it names."""
    definitions = {
        node.name: [each for part in node.body for each in _host_nodes(part)]
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
    kinds = {}
    for name in definitions:
        reached = [name]
        for each in reached:
            named = {node.id for node in definitions[each] if isinstance(node, ast.Name)}
            reached += sorted(named & definitions.keys() - set(reached))
        kind = _kind_of([node for each in reached for node in definitions[each]])
        can_launch = "Kernel(" in source and not name.endswith("_cpu")
        kinds[name] = Kind.OTHER if kind == Kind.RESULT and not can_launch else kind
    return kinds
