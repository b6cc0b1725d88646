"""Keeps each winner in the cache, by all that its tuning depended on.

Invariant: an entry can only save time. One that is damaged, of another version, or for other code is a miss.
"""

import contextlib
import hashlib
import json
import os
import tempfile
from typing import NamedTuple

from .. import _launcher, arrays
from ..env import env
from .problem import Problem

VERSION = 1


class Winner(NamedTuple):
    config: int  # Its place in the list.
    source: str  # `PrimFunc.key`.
    latency: float | None
    ref_latency: float | None


def _describe(value: object) -> object:
    if facts := arrays.describe(value):
        return facts[2:]
    code = getattr(getattr(value, "func", value), "__code__", None)
    return value if code is None else (code.co_qualname, code.co_code, code.co_names)


def path_for(problem: Problem, first_source: str, device: str) -> str | None:
    """None where nothing is kept."""
    folder = env.cache_folder()
    if folder is None or env.is_autotune_cache_disabled():
        return None
    described = [[_describe(value) for value in values] for values in (problem.checking, problem.inputs or ())]
    recipe = repr((_launcher.version, device, first_source, problem.configs, problem.options, described))
    return os.path.join(folder, "autotune", hashlib.sha256(recipe.encode()).hexdigest() + ".json")


def load(path: str, configs: int) -> Winner | None:
    try:
        with open(path, encoding="utf-8") as file:
            stored = json.load(file)
        winner = Winner(*(stored[field] for field in Winner._fields))
        has_times = all(isinstance(time, float | None) for time in (winner.latency, winner.ref_latency))
        is_whole = type(winner.config) is int and 0 <= winner.config < configs and has_times
        return winner if stored["version"] == VERSION and is_whole else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def store(path: str, winner: Winner) -> None:
    with contextlib.suppress(OSError):
        folder = os.path.dirname(path)
        os.makedirs(folder, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder, suffix=".part", delete=False) as file:
            json.dump({"version": VERSION, **winner._asdict()}, file)
        os.replace(file.name, path)
