"""Which bundles a kernel is looked for in, and whether it may be compiled if they lack it."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import BundleError, notify
from .reading import Bundle

USUAL_NAME = "tilewright.bundle"
POLICIES = ("compile", "error")

_loaded: list[Bundle] = []


def require_policy(source: str, policy: str) -> str:
    if policy not in POLICIES:
        raise ValueError(f"{source} must be compile or error, but is `{policy}`")
    return policy


def load_bundle(path: str | os.PathLike[str], missing: str | None = None) -> Bundle:
    """From now on every kernel of this process is looked for there. `missing` overrides what it was built with."""
    bundle = Bundle(path)
    bundle.missing = require_policy("`missing`", missing or bundle.missing)
    _loaded.insert(0, bundle)
    return bundle


def _forced_policy() -> str | None:
    policy = os.environ.get("TILEWRIGHT_MISSING")
    return require_policy("TILEWRIGHT_MISSING", policy) if policy else None


@functools.cache
def _open(path: str) -> Bundle | None:
    try:
        return Bundle(path)
    except BundleError as problem:
        # What it was built with cannot be read.
        if _forced_policy() != "compile":
            problem.add_note("To compile in its place, set TILEWRIGHT_MISSING=compile.")
            raise
        notify(f"{problem}. Its kernels are compiled")
        return None


def _beside(function: Callable[..., Any]) -> list[str]:
    """Only in folders that the function's own code was imported through, so no stranger's file can be taken."""
    names = function.__globals__
    if not names.get("__file__"):
        return []
    folder, paths = os.path.abspath(names["__file__"]), []
    packages = names["__package__"].count(".") + 1 if names.get("__package__") else 0
    for _ in range(packages + 1):
        folder = os.path.dirname(folder)
        paths.append(os.path.join(folder, USUAL_NAME))
    return [path for path in paths if os.path.exists(path)]


def bundles_for(function: Callable[..., Any]) -> list[Bundle]:
    named = [os.path.abspath(path) for path in os.environ.get("TILEWRIGHT_BUNDLE", "").split(os.pathsep) if path]
    opened = map(_open, dict.fromkeys([*named, *_beside(function)]))
    return [*_loaded, *filter(None, opened)]


def may_compile(bundles: Sequence[Bundle]) -> bool:
    forced = _forced_policy()
    return forced == "compile" if forced else all(bundle.missing == "compile" for bundle in bundles)
