"""Watches the kernel calls of a program that `tl-analyze record` or `tl-analyze profile` runs.

It needs only the standard library, and loads next to nothing until the program imports a compiler.
Invariant: the program computes what it would have computed unwatched, whatever goes wrong here.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

# Once one of these has run, its compiler can be watched. `python -m tilewright` finds our package by other means.
PACKAGES = ("tilelang", "tilewright.autotuner")


def _attach() -> None:
    from . import hooks

    hooks.attach()


class _Finder:
    """Leaves finding and loading to the usual machinery, and steps in once a compiler's package has run."""

    def __init__(self) -> None:
        self.searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in PACKAGES or name in self.searching:
            return None
        self.searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching.discard(name)
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return spec
        run = spec.loader.exec_module

        def run_and_attach(module: ModuleType) -> None:
            run(module)
            _attach()

        spec.loader.exec_module = run_and_attach  # type: ignore[method-assign]
        return spec


def _finish_timing_first() -> None:
    """The workers of `multiprocessing` leave by `os._exit`, which runs no handler."""
    leave = os._exit

    def finish_and_leave(status: int) -> NoReturn:
        try:
            from . import timing

            timing.finish()
        finally:
            leave(status)

    os._exit = finish_and_leave


def install() -> None:
    if "TILEWRIGHT_TIMER_FOLDER" in os.environ:
        _finish_timing_first()
    sys.meta_path.insert(0, _Finder())
    if any(name in sys.modules for name in PACKAGES):
        _attach()
