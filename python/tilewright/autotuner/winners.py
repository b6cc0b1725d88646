"""Keeps each winner in the cache, by all that its tuning depended on.

Invariant: an entry can only save time. One that is damaged, of another version, or for other code is a miss.
"""

import contextlib
import hashlib
import json
import os
from typing import NamedTuple

from .. import _launcher, arrays
from ..env import env
from ..files import write_file
from .problem import Problem

VERSION = 2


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


def _checksum_of(winner: Winner) -> str:
    return hashlib.sha256(json.dumps(winner).encode()).hexdigest()[:16]


def load(path: str, configs: int) -> Winner | None:
    try:
        with open(path, encoding="utf-8") as file:
            stored = json.load(file)
        winner = Winner(*(stored[field] for field in Winner._fields))
        is_whole = stored["version"] == VERSION and stored["checksum"] == _checksum_of(winner)
        return winner if is_whole and winner.config in range(configs) else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def store(path: str, winner: Winner) -> None:
    with contextlib.suppress(OSError):
        write_file(path, json.dumps({"version": VERSION, **winner._asdict(), "checksum": _checksum_of(winner)}))
