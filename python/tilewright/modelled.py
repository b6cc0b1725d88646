"""The modules of TileLang and TVM that have no file here. Their names are the ones that the evaluator models."""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from . import _native
from .values import Missing, Value, apply

# The names that are written in Python, wherever TileLang has them, and the module and name that they have here.
provided: dict[str, tuple[str, str]] = {
    "DataType": ("values", "dtype"),
    "dtype": ("values", "dtype"),
    "get_tvm_dtype": ("values", "dtype"),
    "InternalError": ("errors", "KernelError"),
    "TVMError": ("errors", "TilewrightError"),
    "GemmWarpPolicy": ("language", "GemmWarpPolicy"),
    "PrimFunc": ("tracing", "PrimFunc"),
    "prim_func": ("tracing", "prim_func"),
    "macro": ("macros", "macro"),
    "inline": ("macros", "inline"),
    "meta_class": ("macros", "meta_class"),
}
# What programs ask of the installation before they choose a back end.
_ANSWERS = {
    "check_hip_availability": lambda: False,
    "check_metal_availability": lambda: False,
    "is_nvrtc_available": True,
}
# Those that have a name which we provide.
_TVM_MODULES = ("base", "error", "ir", "runtime")
# `tilelang.language` exports none of these, but they can be imported from it.
_LANGUAGE_MODULES = (
    "builtin",
    "common",
    "eager",
    "frame",
    "kernel",
    "math_intrinsics",
    "parser",
    "proxy",
    "tir",
    "utils",
)


@functools.cache
def _path_of(module: str) -> str:
    """What the evaluator calls one of our modules."""
    parent, _, name = module.rpartition(".")
    if not parent:
        return "tilelang"
    above = _path_of(parent)
    if above == "T" and name in _LANGUAGE_MODULES:
        return f"tilelang.language.{name}"
    try:
        found = apply("name", above, name)
    except AttributeError:
        found = None
    return found._name if _is_module(found) else f"{above}.{name}"


def _is_module(found: object) -> bool:
    return isinstance(found, Value) and found._kind == "module"


def _exports(path: str) -> list[str]:
    if path != "T":
        raise AttributeError("__all__")
    from .language.dtypes import _all_dtypes

    return sorted({*_native.language_names(), *_all_dtypes})


def _find(module: str, name: str) -> Any:
    path = _path_of(module)
    if name == "__all__":
        return _exports(path)
    if name.startswith("__") and name.endswith("__"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    folders = vars(sys.modules[module]).get("__path__")
    if folders and importlib.machinery.PathFinder.find_spec(f"{module}.{name}", folders):
        return importlib.import_module(f"{module}.{name}")
    if name in provided and not (name == "macro" and path.endswith("intrinsics")):
        home, own = provided[name]
        return getattr(importlib.import_module(f"{__package__}.{home}"), own)
    if name in _ANSWERS:
        return _ANSWERS[name]
    if (path, name) == ("tvm", "testing"):
        return importlib.import_module(f"{__package__}.testing")
    found = apply("name", path, name)
    if isinstance(found, Missing) and path.startswith("tvm") and name in _TVM_MODULES:
        return importlib.import_module(f"{module}.{name}")
    return importlib.import_module(f"{module}.{name}") if _is_module(found) else found


def module_getattr(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for the module of this name."""

    def find(name: str) -> Any:
        found = vars(sys.modules[module])[name] = _find(module, name)
        return found

    return find


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        if not name.startswith(f"{__package__}.") or last.startswith("_"):
            return None
        if _path_of(parent) != "T" or last not in _LANGUAGE_MODULES:
            try:
                found = apply("name", _path_of(parent), last)
            except AttributeError:
                return None
            # An import would put the module in the place of the function.
            if _path_of(parent) == "T" and not _is_module(found) and not isinstance(found, Missing):
                return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = module_getattr(module.__name__)


_finder = _Finder()


def install() -> None:
    """Lets these modules be imported. One that has a file is found first."""
    if _finder not in sys.meta_path:
        sys.meta_path.append(_finder)
