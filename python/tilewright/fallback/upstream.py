"""Upstream TileLang in this process, although its names may stand for our modules.

Invariant: `sys.modules` has one side's modules under those names, never some of each.
"""

import contextlib
import importlib
import sys
import threading
from collections.abc import Iterator
from types import ModuleType

from ..aliasing import ROOTS

_PREFIXES = tuple(f"{root}." for root in ROOTS)
_lock = threading.RLock()
_theirs: dict[str, ModuleType] = {}


def _take_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name in ROOTS or name.startswith(_PREFIXES)}


@contextlib.contextmanager
def in_upstream() -> Iterator[ModuleType]:
    """Gives upstream's `tilelang`. Meanwhile, another thread that imports the name gets that too."""
    with _lock:
        finders = [finder for finder in sys.meta_path if hasattr(finder, "resolves_tilelang")]
        if not finders:
            yield importlib.import_module("tilelang")
            return
        ours = _take_modules()
        for finder in finders:
            sys.meta_path.remove(finder)
        sys.modules.update(_theirs)
        try:
            yield importlib.import_module("tilelang")
        finally:
            _theirs.update(_take_modules())
            sys.modules.update(ours)
            sys.meta_path[:0] = finders
