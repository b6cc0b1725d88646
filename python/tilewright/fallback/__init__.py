"""Gives a kernel that is `unsupported` to an installed upstream TileLang, if TILEWRIGHT_FALLBACK asks for that.

Each function takes the reason, and raises it where there is no fallback. A kernel's mistake never comes here.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from ..env import env
from ..errors import UnsupportedError, notify
from ..jit.decorator import JITImpl
from ..jit.options import Options
from ..tracing import PrimFunc
from .translation import Translator
from .upstream import in_upstream


class Guest:
    """An object of upstream's, which gets upstream's own values and modules whenever it may need them."""

    def __init__(self, held: Any, translator: Translator) -> None:
        self._held = held
        self._translator = translator
        self._seen: set[Hashable] = set()

    def __repr__(self) -> str:
        return f"<upstream's {type(self._held).__name__}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        with in_upstream():
            found = getattr(self._held, name)
        return Guest(found, self._translator) if callable(found) else found

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Swapping the modules takes far longer than a launch, and a call like an earlier one imports nothing.
        likeness = tuple(
            getattr(value, "shape", None) for value in (*args, *kwargs.values()) if hasattr(value, "stride")
        )
        is_warm = likeness and likeness in self._seen
        with contextlib.nullcontext() if is_warm else in_upstream():
            result = self._held(*self._translator.carry(args), **self._translator.carry(kwargs))
        self._seen.add(likeness)
        is_upstreams = type(result).__module__.startswith("tilelang.") and callable(result)
        return Guest(result, self._translator) if is_upstreams else result


@contextlib.contextmanager
def _handing_over(name: str, reason: UnsupportedError) -> Iterator[tuple[Any, Translator]]:
    if not env.falls_back():
        advice = "To have an installed TileLang compile what Tilewright cannot, set TILEWRIGHT_FALLBACK=1."
        if advice not in getattr(reason, "__notes__", ()):
            reason.add_note(advice)
        raise reason from None
    with contextlib.ExitStack() as stack:
        try:
            tilelang = stack.enter_context(in_upstream())
        except ImportError as error:
            reason.add_note(f"It cannot fall back, since upstream TileLang does not import here: {error}")
            raise reason from None
        notify(f"`{name}` falls back to upstream TileLang {tilelang.__version__}:\n{reason}")
        yield tilelang, Translator()


def _keywords(options: Options, translator: Translator) -> dict[str, Any]:
    return {name: translator.carry(value) for name, value in options._asdict().items() if value is not None}


def compile(func: PrimFunc, options: Options, reason: UnsupportedError) -> Guest:
    with _handing_over(func.name, reason) as (tilelang, translator):
        return Guest(tilelang.compile(translator.carry(func), **_keywords(options, translator)), translator)


def jit(func: Callable[..., Any], options: Options, reason: UnsupportedError) -> Guest:
    with _handing_over(func.__name__, reason) as (tilelang, translator):
        return Guest(tilelang.jit(**_keywords(options, translator))(translator.carry(func)), translator)


def autotune(function: JITImpl, configs: object, keywords: dict[str, Any], reason: UnsupportedError) -> Guest:
    with _handing_over(function.__name__, reason) as (tilelang, translator):
        jitted = tilelang.jit(**_keywords(function.options, translator))(translator.carry(function.func))
        return Guest(tilelang.autotune(**translator.carry({"configs": configs, **keywords}))(jitted), translator)
