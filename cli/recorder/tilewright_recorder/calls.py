"""Works out what a kernel was made from: the calls of the functions around it, and what they left in its names."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from . import sources, values
from .values import Json

_sites: dict[tuple[CodeType, int, str], Json] = {}


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_plumbing(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in (*values.COMPILERS, __package__, "contextlib")


def _find_site(frame: FrameType, callee: str) -> Json:
    caller = sources.function_of(frame.f_code)
    if not caller or caller.file.key.startswith("../"):
        return None
    calls = caller.calls_of(callee)
    here = [index for index, call in enumerate(calls) if call.lineno <= frame.f_lineno <= (call.end_lineno or 0)]
    if len(here) != 1:
        return None
    site = {"file": caller.file.key, "function": caller.name, "index": here[0], "count": len(calls)}
    defaults = {name: values.encode(value) for name, value in caller.defaults(frame.f_globals).items()}
    used = {name: value for name, value in defaults.items() if value == values.encode(frame.f_locals.get(name))}
    return {**site, "defaults": used} if used else site


def _site_of(callee: sources.Function, start: FrameType | None) -> Json:
    """Which of its caller's calls is running, or None if that cannot be told."""
    frame = next((frame for frame in _frames(start) if not _is_plumbing(frame)), None)
    if not frame:
        return None
    key = (frame.f_code, frame.f_lasti, getattr(callee.node, "name", ""))
    if key not in _sites:
        _sites[key] = _find_site(frame, key[2])
    return _sites[key]


@dataclass
class Call:
    function: sources.Function
    arguments: dict[str, Json]  # As they were passed, so with no defaults.
    defaults: dict[str, Json]
    site: Json
    tuned: dict[str, Json] = field(default_factory=dict)

    @staticmethod
    def of(function: sources.Function) -> "Call":
        return Call(function, {}, {}, None)

    def to_json(self, launched: Mapping[str, Json]) -> dict[str, Json]:
        arguments = {name: value for name, value in self.arguments.items() if name not in launched}
        defaults = {name: value for name, value in self.defaults.items() if name in arguments or name in self.tuned}
        optional = {"tuned": self.tuned, "defaults": defaults, "site": self.site}
        return {"function": self.function.name, "arguments": arguments, **{k: v for k, v in optional.items() if v}}


def _call_in(frame: FrameType, function: sources.Function) -> Call:
    """A running frame no longer shows what was left to a default, nor what a reassigned parameter was."""
    defaults = {name: values.encode(value) for name, value in function.defaults(frame.f_globals).items()}
    arguments = {}
    for name in function.parameters:
        value = {"unknown": "reassigned"} if name in function.assigned else values.encode(frame.f_locals.get(name))
        if name not in defaults or defaults[name] != value:
            arguments[name] = value
    return Call(function, arguments, defaults, _site_of(function, frame.f_back))


def _plain(names: Mapping[str, Any], wanted: list[str]) -> dict[str, Json]:
    encoded = {name: values.encode(names[name]) for name in wanted if name in names}
    return {name: value for name, value in encoded.items() if values.is_plain(value)}


class Definition:
    """A `@T.prim_func` or a `@tilelang.jit` function, as things stood when its `def` ran."""

    def __init__(self, function: Callable[..., Any], source: sources.Function) -> None:
        self.source = source
        self.module_names: Mapping[str, Any] = function.__globals__
        self.signature = inspect.signature(function)
        self.defaults = {name: values.encode(value) for name, value in source.defaults(self.module_names).items()}
        self.calls: list[Call] = []
        self.names: dict[str, Json] = {}
        self.outermost = source
        outer = source.outer
        for frame in _frames(sys._getframe()):
            if outer and frame.f_globals is self.module_names and sources.function_of(frame.f_code) is outer:
                self.calls.insert(0, _call_in(frame, outer))
                self.names = {**_plain(frame.f_locals, sorted(source.mentions & outer.computed)), **self.names}
                self.outermost, outer = outer, outer.outer
        self.globals = self.read_globals()

    def read_globals(self) -> dict[str, Json]:
        return _plain(self.module_names, self.outermost.globals_needed)

    def call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Call:
        """A keyword that names no parameter may give a `T.const`."""
        parameters = self.signature.parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        kwargs = {name: value for name, value in kwargs.items() if not name.startswith("__")}
        surplus = {} if takes_any else {name: kwargs.pop(name) for name in list(kwargs) if name not in parameters}
        passed = {**self.signature.bind_partial(*args, **kwargs).arguments, **surplus}
        encoded = {name: values.encode(value) for name, value in passed.items()}
        return Call(self.source, encoded, self.defaults, _site_of(self.source, sys._getframe()))


@dataclass
class Subject:
    """What one record says, apart from the launch."""

    function: sources.Function
    calls: list[Call]
    names: dict[str, Json]
    globals: dict[str, Json]
    options: dict[str, Json] = field(default_factory=dict)


def subjects_of(
    jit: tuple[Definition, Call] | None, prim_func: Definition | None, options: dict[str, Json]
) -> list[Subject]:
    """There are two if a jit function returns what another factory has made: each is a kernel to `check`."""
    subjects = []
    if jit:
        definition, call = jit
        subject = Subject(definition.source, [*definition.calls, call], definition.names, definition.read_globals())
        subjects.append(subject)
        if prim_func and any(outer.function is definition.source for outer in prim_func.calls):
            subject.names, subject.globals = {**subject.names, **prim_func.names}, prim_func.globals
            return subjects
    if prim_func and not (jit and prim_func.source is jit[0].source):
        subjects.append(Subject(prim_func.source, prim_func.calls, prim_func.names, prim_func.globals, options))
    return subjects
