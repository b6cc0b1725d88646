"""Helpers for tests. Only the marks and `main` need pytest."""

import contextlib
import importlib.util
import operator
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from .. import arrays, device
from ..env import env
from ..modelled import module_getattr
from ..utils.tensor import torch_assert_close
from .perf_regression import process_func, regression


class Requirement:
    """Decorates a test, with or without a call, so that it is skipped where something is missing."""

    def __init__(self, find_problem: Callable[[], str | None]) -> None:
        self._find_problem = find_problem

    def marks(self, **options: object) -> list[Any]:
        import pytest

        problem = self._find_problem()
        return [pytest.mark.skipif(problem is not None, reason=problem or "")]

    def __call__(self, test: Any = None, **options: object) -> Any:
        if test is None:
            return self
        # A script that has a test in it may run where there is no pytest.
        return self.marks()[0](test) if importlib.util.find_spec("pytest") else test


def _lacks_gpu() -> str | None:
    return "it needs a CUDA GPU" if device.current_device() == arrays.HOST else None


def _never(what: str) -> Requirement:
    return Requirement(lambda: f"it needs {what}, and Tilewright compiles only CUDA")


requires_cuda = requires_cuda_or_cdna = requires_gpu = Requirement(_lacks_gpu)
requires_rocm = requires_cdna = requires_gfx950 = _never("ROCm")
requires_metal = _never("Metal")
requires_llvm = _never("the CPU backend")
requires_ascend = _never("Ascend")
requires_cutedsl = _never("the CuTe DSL backend")


def requires_package(*packages: str) -> Requirement:
    def find_problem() -> str | None:
        for package in packages:
            try:
                importlib.import_module(package)
            except ImportError:
                return f"it needs the package {package}"
        return None

    return Requirement(find_problem)


def requires_cuda_compute_version(major_version: int, minor_version: int = 0, mode: str = "ge") -> Requirement:
    signs = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<", "eq": "=="}
    if mode not in signs:
        raise ValueError(f"mode must be one of {', '.join(signs)}, but is {mode!r}")

    def find_problem() -> str | None:
        if problem := _lacks_gpu():
            return problem
        here = divmod(device.current_card().capability, 10)
        if getattr(operator, mode)(here, (major_version, minor_version)):
            return None
        return f"it needs compute capability {signs[mode]} {major_version}.{minor_version}, not {here[0]}.{here[1]}"

    return Requirement(find_problem)


def requires_cuda_compute_version_ge(major_version: int, minor_version: int = 0) -> Requirement:
    return requires_cuda_compute_version(major_version, minor_version, "ge")


def requires_cuda_compute_version_gt(major_version: int, minor_version: int = 0) -> Requirement:
    return requires_cuda_compute_version(major_version, minor_version, "gt")


def requires_cuda_compute_version_le(major_version: int, minor_version: int = 0) -> Requirement:
    return requires_cuda_compute_version(major_version, minor_version, "le")


def requires_cuda_compute_version_lt(major_version: int, minor_version: int = 0) -> Requirement:
    return requires_cuda_compute_version(major_version, minor_version, "lt")


def requires_cuda_compute_version_eq(major_version: int, minor_version: int = 0) -> Requirement:
    return requires_cuda_compute_version(major_version, minor_version, "eq")


def default_target_is_cutedsl() -> bool:
    return False


def ascend_backend_compiled() -> bool:
    return False


@contextlib.contextmanager
def without_kernel_cache() -> Iterator[None]:
    was_enabled = env.is_cache_enabled()
    env.disable_cache()
    try:
        yield
    finally:
        if was_enabled:
            env.enable_cache()


def set_random_seed(seed: int = 42) -> None:
    """Seeds Python, and NumPy and PyTorch where they are installed."""
    random.seed(seed)
    if importlib.util.find_spec("numpy"):
        importlib.import_module("numpy.random").seed(seed)
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch").manual_seed(seed)


def main() -> NoReturn:
    """Runs pytest on the caller's file, with the command line's arguments."""
    import pytest

    sys.exit(pytest.main([sys._getframe(1).f_code.co_filename, *sys.argv[1:]]))


__all__ = [
    "ascend_backend_compiled",
    "default_target_is_cutedsl",
    "main",
    "process_func",
    "regression",
    "set_random_seed",
    "torch_assert_close",
    "without_kernel_cache",
]
__all__ += [name for name in dir() if name.startswith("requires_")]
__getattr__ = module_getattr(__name__)
