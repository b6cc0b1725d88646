"""Puts a watcher between a program and the compiler that it has imported. Only this file knows their insides."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from .settings import harmless
from .watcher import Watcher, definition_of, origin_of

OPTIONS = ("out_idx", "pass_configs", "compile_flags")
_attached: set[str] = set()


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """`around` takes the original, and then its arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    setattr(owner, name, wrapper)


def _upstream_names(kernel: Any) -> list[str]:
    function = kernel.prim_func
    names = [(function.buffer_map.get(parameter) or parameter).name for parameter in function.params]
    return [str(name) for index, name in enumerate(names) if index not in kernel.adapter.result_idx]


def _attach_upstream() -> None:
    jit, tuner = sys.modules["tilelang.jit"], sys.modules["tilelang.autotuner.tuner"]
    watcher = Watcher(f"tilelang {sys.modules['tilelang'].__version__}", jit.JITKernel)

    def mutate(original: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        watcher.defined(function)
        return original(function, *args, **kwargs)

    def cached(original: Any, *args: Any, **kwargs: Any) -> Any:
        kernel = original(*args, **kwargs)
        watcher.compiled(kernel, getattr(kwargs.get("func"), "orig_func", None), {k: kwargs.get(k) for k in OPTIONS})
        return kernel

    def set_adapter(original: Any, kernel: Any, adapter: Any) -> None:
        original(kernel, adapter)
        with harmless("watch a kernel"):
            run, names = adapter.func, _upstream_names(kernel)
            origin_of(kernel).prim_func = definition_of(getattr(kernel.prim_func, "orig_func", None))

            # The profiler calls the adapter, and not the kernel.
            @functools.wraps(run)
            def launch(*args: Any, **kwargs: Any) -> Any:
                return watcher.launch(kernel, names, run, args, kwargs)

            adapter.func = kernel.torch_function = launch

    def tune(original: Any, *args: Any, **kwargs: Any) -> Any:
        with watcher.tuning():
            return original(*args, **kwargs)

    _wrap(sys.modules["tilelang.language.eager.builder"], "mutate", mutate)
    _wrap(jit, "cached", cached)
    _wrap(jit.JITKernel, "_set_adapter", set_adapter)
    _wrap(tuner.AutoTuner, "run", tune)
    for method in ("__call__", "compile"):
        watcher.watch_calls(jit.JITImpl, method, lambda impl: impl.func.orig_func)
    watcher.watch_calls(tuner.AutoTuneImpl, "__call__", lambda tuned: tuned.jit_impl.func.orig_func)


def attach() -> None:
    package = sys.modules.get("tilelang")
    if inspect.ismodule(package) and package.__name__ == "tilelang" and "tilelang" not in _attached:
        _attached.add("tilelang")
        with harmless(f"watch TileLang {getattr(package, '__version__', '')}, whose insides are not those of 0.1.16"):
            _attach_upstream()
