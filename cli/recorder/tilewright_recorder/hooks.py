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

    _wrap(sys.modules["tilelang.language.eager.builder"], "mutate", mutate)
    _wrap(jit, "cached", cached)
    _wrap(jit.JITKernel, "_set_adapter", set_adapter)
    _wrap(tuner.AutoTuner, "run", watcher.tune)
    for method in ("__call__", "compile"):
        watcher.watch_calls(jit.JITImpl, method, lambda impl: impl.func.orig_func)
    watcher.watch_calls(tuner.AutoTuneImpl, "__call__", lambda tuned: tuned.jit_impl.func.orig_func)


def _attach_ours() -> None:
    jit, tuner = sys.modules["tilewright.jit.decorator"], sys.modules["tilewright.autotuner.interface"]
    watcher = Watcher("tilewright", jit.JITKernel)

    def define(original: Any, made: Any, function: Any, *args: Any, **kwargs: Any) -> None:
        watcher.defined(function)
        original(made, function, *args, **kwargs)

    def note_compile(kernel: Any, prim_func: Any) -> Any:
        watcher.compiled(kernel, prim_func.function, {name: getattr(kernel.options, name) for name in OPTIONS})
        return kernel

    def build(original: Any, kernel: Any, *args: Any, **kwargs: Any) -> None:
        original(kernel, *args, **kwargs)
        note_compile(kernel, kernel.prim_func)

    def launch(original: Any, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        names = [parameter.name for parameter in kernel.passed]
        return watcher.launch(kernel, names, functools.partial(original, kernel), args, kwargs)

    _wrap(jit.PrimFunc, "__init__", define)
    _wrap(jit.JITImpl, "__init__", define)
    _wrap(jit.JITKernel, "__init__", build)
    # It may give a kernel that it has kept.
    compiling = sys.modules["tilewright.jit.compiling"]
    _wrap(compiling, "compile_here", lambda original, func, options: note_compile(original(func, options), func))
    _wrap(jit.JITKernel, "__call__", launch)
    _wrap(tuner.AutoTuner, "run", watcher.tune)
    _wrap(tuner.AutoTuneImpl, "_tune", watcher.tune)
    for method in ("__call__", "compile"):
        watcher.watch_calls(jit.JITImpl, method, lambda impl: impl.func)
        watcher.watch_calls(tuner.AutoTuneImpl, method, lambda tuned: tuned.jit_impl.func)


def attach() -> None:
    if "tilewright.autotuner.interface" in sys.modules and "tilewright" not in _attached:
        _attached.add("tilewright")
        with harmless("watch the tilewright package, which is not of this version"):
            _attach_ours()
    package = sys.modules.get("tilelang")
    if inspect.ismodule(package) and package.__name__ == "tilelang" and "tilelang" not in _attached:
        _attached.add("tilelang")
        with harmless(f"watch TileLang {getattr(package, '__version__', '')}, whose insides are not those of 0.1.16"):
            _attach_upstream()
