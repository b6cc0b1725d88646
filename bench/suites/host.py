"""The process that the tests run in: which compiler `tilelang` is, what is left out to save time, and tidying up."""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

PACKAGE = Path(__file__).parents[2] / "python"
# Its references rely on `torch.compile` to fuse a multiply and an add.
NEEDS_INDUCTOR = "tile_kernels.torch"

launched: set[str] = set()


def _call_once(function: Callable[[], Any], *_: Any, quantiles: list[float] | None = None, **__: Any) -> Any:
    function()
    return [1.0] * len(quantiles) if quantiles else 1.0


def _skip_timing() -> None:
    """Times on a shared card mean nothing. Triton's tuner then takes its first config."""
    for module in [module for name, module in sys.modules.items() if name.startswith("tilelang.profiler")]:
        if hasattr(module, "do_bench"):
            vars(module)["do_bench"] = _call_once
    with contextlib.suppress(ImportError):
        import triton.testing

        triton.testing.do_bench = lambda _, *a, **k: _call_once(lambda: None, *a, **k)
        triton.runtime.autotuner.Autotuner.prune_configs = lambda self, _: self.configs[:1]


def _skip_inductor() -> None:
    compile_truly = torch.compile

    def compile_if_needed(function: Any = None, **options: Any) -> Any:
        if function is None:
            return functools.partial(compile_if_needed, **options)
        if not getattr(function, "__module__", "").startswith(NEEDS_INDUCTOR):
            return function
        compiled = functools.cache(lambda: compile_truly(function, **options))
        return lambda *arguments, **keywords: compiled()(*arguments, **keywords)

    torch.compile = compile_if_needed


def _note_launch(kernel: Any, _: Any) -> None:
    launched.add(getattr(getattr(kernel, "function", None), "__qualname__", kernel.name).partition(".")[0])


def _watch_upstream() -> None:
    kernel_class = sys.modules["tilelang"].JITKernel
    launch = kernel_class.__call__

    def watched(*arguments: Any, **keywords: Any) -> Any:
        launched.add("upstream's")
        return launch(*arguments, **keywords)

    kernel_class.__call__ = watched


def prepare(is_upstream: bool) -> None:
    """Imports what all the workers need, once, and leaves the card alone so that they can be forked."""
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", TORCHINDUCTOR_COMPILE_THREADS="1", TORCH_CUDA_ARCH_LIST="9.0")
    if not is_upstream:
        sys.path.insert(0, str(PACKAGE))
        importlib.import_module("tilewright").install()
        importlib.import_module("tilewright.launching").add_observer(_note_launch)
    for name in ("tilelang.language", "tilelang.testing", "tilelang.profiler", "tilelang.autotuner", "torch.testing"):
        importlib.import_module(name)
    _skip_timing()
    _skip_inductor()
    if is_upstream:
        _watch_upstream()


@contextlib.contextmanager
def restored(root: Path) -> Iterator[None]:
    """Undoes what a file of tests may change. Folders under `root` have modules of the same names."""
    path, environment, modules = sys.path.copy(), os.environ.copy(), set(sys.modules)
    tf32 = torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32
    try:
        yield
    finally:
        sys.path[:] = path
        os.environ.clear()
        os.environ.update(environment)
        for name in set(sys.modules) - modules:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
            if name == "conftest" or (Path(file).is_relative_to(root) and not name.startswith("tile_kernels")):
                del sys.modules[name]
        torch.set_default_device(None)
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = tf32
