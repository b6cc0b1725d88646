"""Follows a kernel from its `def` through its compile to its launches, under either compiler."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import sources, values
from .calls import Call, Definition, Subject, subjects_of
from .recording import Recording
from .settings import harmless, note, settings
from .timing import Tagger

Function = Callable[..., Any]

# What is known of a function or a kernel is kept in an attribute, and so lives as long as it does.
DEFINITION = "_tilewright_definition"
ORIGIN = "_tilewright_origin"


class Origin:
    """What one compiled kernel was made from. A compiler's cache may give the same one again, and the last counts."""

    def __init__(self) -> None:
        self.jit: tuple[Definition, Call] | None = None
        self.prim_func: Definition | None = None
        self.options: dict[str, values.Json] = {}


def origin_of(kernel: object) -> Origin:
    if ORIGIN not in vars(kernel):
        setattr(kernel, ORIGIN, Origin())
    origin: Origin = getattr(kernel, ORIGIN)
    return origin


def definition_of(function: Function | None) -> Definition | None:
    return getattr(inspect.unwrap(function), DEFINITION, None) if function else None


class _Running(threading.local):
    jit: tuple[Definition, Call] | None = None
    has_launched = False


class Watcher:
    def __init__(self, compiler: str, kernel_type: type) -> None:
        self.compiler = compiler
        self.kernel_type = kernel_type
        self.recording = Recording() if settings.records else None
        self.tagger = Tagger() if settings.timer else None
        self.running = _Running()
        self.tuners: list[None] = []

    def defined(self, function: Function) -> None:
        """Comes while the `def` runs, so that the functions around it are on the stack."""
        with harmless("read a kernel's definition"):
            function = inspect.unwrap(function)
            source = sources.function_of(function.__code__) if hasattr(function, "__code__") else None
            if source and not hasattr(function, DEFINITION):
                setattr(function, DEFINITION, Definition(function, source))

    def compiled(self, kernel: object, prim_func: Function | None, options: Mapping[str, Any]) -> None:
        with harmless("note a compile"):
            origin = origin_of(kernel)
            origin.jit, origin.prim_func = None, definition_of(prim_func)
            origin.options = {name: values.encode(value) for name, value in options.items() if value or value == 0}
            if self.recording and not self.running.jit and not self.tuners:
                self.recording.built(self._subjects(kernel), self.compiler)

    def tune(self, run: Function, /, *args: Any, **kwargs: Any) -> Any:
        """A tuner's trials are not the program's calls. It may run them on threads of its own."""
        self.tuners.append(None)
        try:
            return run(*args, **kwargs)
        finally:
            self.tuners.pop()

    def _begin_call(
        self, function: Function, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[Definition, Call] | None:
        definition, outer = definition_of(function), self.running.jit
        if not definition or self.tuners:
            return None
        call = definition.call(args, kwargs) if self.recording else Call.of(definition.source)
        if not outer or outer[0] is not definition:
            return definition, call
        # The compiler calls itself, and a tuner then adds its winner's values.
        outer[1].tuned.update({k: v for k, v in call.arguments.items() if k not in outer[1].arguments})
        return None

    def watch_calls(self, owner: type, method: str, function_of: Callable[[Any], Function]) -> None:
        """For a method of a jit function that gives a kernel, or compiles and launches one."""
        original = getattr(owner, method)

        @functools.wraps(original)
        def watched(jit: Any, /, *args: Any, **kwargs: Any) -> Any:
            outer = self.running.jit
            call = None
            # Arguments that do not fit are for the compiler to report.
            with harmless("read a call"), contextlib.suppress(TypeError):
                call = self._begin_call(function_of(jit), args, kwargs)
            if not call:
                return original(jit, *args, **kwargs)
            self.running.jit, self.running.has_launched = call, False
            try:
                result = original(jit, *args, **kwargs)
            except Exception:
                with harmless("write a record"):
                    if self.recording and not self.running.has_launched:
                        self.recording.built(subjects_of(call, None, {}), self.compiler, failed=True)
                raise
            finally:
                self.running.jit = outer
            if isinstance(result, self.kernel_type):
                with harmless("write a record"):
                    origin_of(result).jit = call
                    if self.recording:
                        self.recording.built(self._subjects(result), self.compiler)
            return result

        setattr(owner, method, watched)

    def _subjects(self, kernel: object, jit: tuple[Definition, Call] | None = None) -> list[Subject]:
        origin = origin_of(kernel)
        jit = jit or origin.jit
        config = getattr(kernel, "config", None)
        if isinstance(config, dict) and jit:
            call = jit[1]
            chosen = [name for name in call.function.parameters if name in config and name not in call.arguments]
            call.tuned.update({name: values.encode(config[name]) for name in chosen})
        return subjects_of(jit, origin.prim_func, origin.options)

    def launch(self, kernel: object, names: Sequence[str], run: Function, args: Any, kwargs: Mapping[str, Any]) -> Any:
        """Gives `run(*args, **kwargs)`. `names` are those of the arguments."""
        records = []
        is_tagged = False
        with harmless("write a record"):
            self.running.has_launched = True
            origin, jit = origin_of(kernel), self.running.jit
            # A call that is under way is this launch's only if the function is eager, and so is the kernel itself.
            if jit and origin.prim_func and origin.prim_func is not jit[0]:
                jit = None
            if self.tagger:
                called = jit or origin.jit
                definition = called[0] if called else origin.prim_func
                is_tagged = definition is not None and self.tagger.begin(definition.source, self.compiler)
            if self.recording and not self.tuners:
                subjects = self._subjects(kernel, jit)
                if not subjects:
                    note("some kernels were left out, as they were not made by a `def` in a file")
                passed = {**dict(zip(names, args, strict=False)), **{k: v for k, v in kwargs.items() if k in names}}
                records = self.recording.launching(id(kernel), subjects, passed, self.compiler)
        try:
            return run(*args, **kwargs)
        except Exception:
            with harmless("write a record"):
                if self.recording:
                    self.recording.refused(records)
            raise
        finally:
            if is_tagged and self.tagger:
                self.tagger.end()
