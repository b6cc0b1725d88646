"""`@autotune` and `AutoTuner`, as TileLang has them."""

import contextlib
import contextvars
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from .. import arrays
from ..errors import UnsupportedError
from ..jit.decorator import JITImpl
from ..jit.kernel import JITKernel
from ..jit.options import Options, freeze
from .problem import PASS_CONFIGS, AutotuneResult, Checking, Config, Problem

Configs = Sequence[Config] | Mapping[str, Sequence[Any]] | Callable[..., Any]

# They say how upstream times and schedules its trials. Ours have one way.
_IGNORED = {"warmup", "rep", "cache_input_tensors", "backend", "early_stop", "early_stop_factor"}
_inputs: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("inputs", default=None)


@contextlib.contextmanager
def set_autotune_inputs(*args: Any) -> Iterator[None]:
    """What is tuned within it gets copies of these arguments, which may also come as one list."""
    token = _inputs.set(list(args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args))
    try:
        yield
    finally:
        _inputs.reset(token)


def get_autotune_inputs() -> list[Any] | None:
    return _inputs.get()


def _checking_of(keywords: Mapping[str, Any]) -> Checking:
    if unknown := [name for name in keywords if name not in Checking._fields and name not in _IGNORED]:
        raise TypeError(f"there is no tuning option `{unknown[0]}`; there are {', '.join(Checking._fields)}")
    return Checking(**{name: value for name, value in keywords.items() if name not in _IGNORED})


def _list_configs(configs: Any, function: Callable[..., Any]) -> list[Config]:
    import inspect

    if isinstance(configs, Mapping):
        configs = [dict(zip(configs, values, strict=True)) for values in itertools.product(*configs.values())]
    listed = list(configs)
    if not listed:
        raise ValueError(f"`{function.__name__}` has no configs to tune")
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for config in listed:
        if not isinstance(config, Mapping):
            raise TypeError(f"a config must be a dict, but one is {config!r}")
        if not takes_any and (unknown := sorted(set(config) - {*parameters, PASS_CONFIGS})):
            raise ValueError(f"a config has {', '.join(unknown)}, which `{function.__name__}` does not take")
    return listed


class AutoTuner:
    """Tunes a function that takes a config as keywords and returns a `@T.prim_func`."""

    def __init__(self, fn: Callable[..., Any], configs: Configs) -> None:
        self.fn = fn
        self.configs = configs
        self._options = fn.options if isinstance(fn, JITImpl) else Options()
        self._checking = Checking()
        self._inputs: list[Any] | None = None

    @classmethod
    def from_kernel(cls, kernel: Callable[..., Any], configs: Configs) -> "AutoTuner":
        return cls(kernel, configs)

    def set_compile_args(self, out_idx: Any = None, target: object = None, **options: Any) -> "AutoTuner":
        self._options = Options(out_idx=out_idx, target=target, **options)
        return self

    def set_profile_args(self, *, timeout: int = 30, **checking: Any) -> "AutoTuner":
        self._checking = _checking_of(checking)
        self._inputs = get_autotune_inputs()
        return self

    def run(
        self,
        warmup: int = 25,
        rep: int = 100,
        timeout: int = 180,
        on_trial: Callable[[dict[str, Any]], object] | None = None,
        **scheduling: object,
    ) -> AutotuneResult:
        from .search import tune

        configs = _list_configs(self.configs() if callable(self.configs) else self.configs, self.fn)
        trace = self.fn.get_tir if isinstance(self.fn, JITImpl) else self.fn
        inputs = get_autotune_inputs() or self._inputs
        result = tune(Problem(self.fn.__name__, trace, configs, self._options, self._checking, inputs, timeout))
        for index, trial in enumerate(result.trials if on_trial else ()):
            assert on_trial is not None
            on_trial({"index": index, **vars(trial)})
        return result

    __call__ = run


def _key_of(value: object) -> Hashable:
    if arrays.is_torch(value):
        return value.dtype, value.shape, value.stride()  # type: ignore[attr-defined]
    return (value.dtype, value.shape, value.strides) if arrays.is_numpy(value) else freeze(value)  # type: ignore[attr-defined]


class AutoTuneImpl:
    """Is called as its `jit` function is. The first call with some values and shapes tunes for them."""

    def __init__(self, jit_impl: JITImpl, configs: Configs, keywords: dict[str, Any]) -> None:
        if not isinstance(jit_impl, JITImpl):
            raise TypeError("`@autotune` must stand above `@jit`")
        functools.update_wrapper(self, jit_impl.func)
        self.jit_impl = jit_impl
        self.configs = configs
        self._keywords = dict(keywords)
        self._seconds = keywords.pop("timeout", 100)
        self._unspecialized = frozenset(keywords.pop("do_not_specialize", None) or ())
        self._checking = _checking_of(keywords)
        # The values that won. None where upstream has the function.
        self._winners: dict[Hashable, tuple[JITImpl, dict[str, Any], JITKernel | None] | None] = {}
        self._upstream: Any = None

    def __reduce__(self) -> str:
        return self.jit_impl.__reduce__()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        winner = self._find_winner(args, kwargs)
        if winner is None:
            return self._upstream(*args, **kwargs)
        function, values, kernel = winner
        return kernel if kernel and not function.is_eager else function(*args, **kwargs, **values)

    def compile(self, *args: Any, **kwargs: Any) -> JITKernel:
        winner = self._find_winner(args, kwargs)
        if winner is None:
            return self._upstream.compile(*args, **kwargs)  # type: ignore[no-any-return]
        function, values, kernel = winner
        return kernel or function.compile(*args, **kwargs, **values)

    def _find_winner(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[JITImpl, dict[str, Any], JITKernel | None] | None:
        given = dict(zip(self.jit_impl.signature.parameters, args, strict=False), **kwargs)
        roles = self.jit_impl.traceable.roles
        key = tuple(
            (name, _key_of(value))
            for name, value in given.items()
            if name not in self._unspecialized and roles.get(name) != "scalar"
        )
        if key in self._winners:
            return self._winners[key]
        configs = self.configs(*args, **kwargs) if callable(self.configs) else self.configs
        configs = _list_configs(configs, self.jit_impl.func)
        if not given.keys().isdisjoint(configs[0]):
            # The caller has chosen for itself.
            return self._winners.setdefault(key, (self.jit_impl, {}, None))
        try:
            result = self._tune(configs, args, kwargs, given)
        except UnsupportedError as reason:
            from .. import fallback

            self._upstream = self._upstream or fallback.autotune(self.jit_impl, self.configs, self._keywords, reason)
            return self._winners.setdefault(key, None)
        values = dict(result.config or {})
        function = self.jit_impl.with_pass_configs(values.pop(PASS_CONFIGS, None))
        # A value that the tuning passed over may still change the code.
        kernel = None if self._unspecialized else result.kernel
        return self._winners.setdefault(key, (function, values, kernel))

    def _tune(
        self, configs: list[Config], args: tuple[Any, ...], kwargs: dict[str, Any], given: dict[str, Any]
    ) -> AutotuneResult:
        from .search import tune

        function = self.jit_impl
        inputs = get_autotune_inputs()
        launched = [name for name, role in function.traceable.roles.items() if role != "host"]
        if inputs is None and self._checking.supply_prog is None and any(map(arrays.is_tensor, given.values())):
            defaults = {name: each.default for name, each in function.signature.parameters.items()}
            inputs = [given.get(name, defaults[name]) for name in launched] if launched else None
        trace = functools.partial(function.get_tir, *args, **kwargs)
        return tune(Problem(function.__name__, trace, configs, function.options, self._checking, inputs, self._seconds))


def autotune(func: object = None, *, configs: Configs, **keywords: Any) -> Callable[[JITImpl], AutoTuneImpl]:
    """`configs` is a list of dicts, a dict of lists, or a function of the call's arguments that gives either.

    The keywords are `timeout`, `do_not_specialize`, and the fields of `Checking`.
    """
    if func is not None:
        raise ValueError("`autotune` is written `@autotune(configs=...)`, above `@jit`")
    return lambda jit_impl: AutoTuneImpl(jit_impl, configs, dict(keywords))
