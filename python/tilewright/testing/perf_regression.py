"""Runs a file's `regression_*` functions, and prints the latencies that they report."""

import fnmatch
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

_reported: list[dict[str, object]] = []


def process_func(func: Callable[..., float], name: str | None = None, /, **kwargs: Any) -> None:
    """Calls a function that gives a latency, and reports that under the name, or else the function's module."""
    _reported.append({"name": (name or func.__module__).removeprefix("regression_"), "latency": float(func(**kwargs))})


def regression(prefixes: Sequence[str] = ("regression_",), verbose: bool = True) -> None:
    """TL_PERF_REGRESSION_ONLY lists patterns of the cases to run, and TL_PERF_REGRESSION_FORMAT may be json."""
    only = os.environ.get("TL_PERF_REGRESSION_ONLY", "").strip().lower()
    patterns = json.loads(only) if only.startswith("[") else [word.strip() for word in only.split(",")]
    _reported.clear()
    for name, function in sorted(sys._getframe(1).f_globals.items()):
        is_chosen = any(fnmatch.fnmatch(name.lower(), f"*{pattern}*") for pattern in patterns or [""])
        if not (name.startswith(tuple(prefixes)) and callable(function) and is_chosen):
            continue
        case = name.removeprefix("regression_")
        if verbose:
            print("running", case, flush=True)
        function()
        for result in _reported:
            result.setdefault("case", case)
    if os.environ.get("TL_PERF_REGRESSION_FORMAT", "").strip().lower() == "json":
        print("__TILELANG_PERF_RESULTS_JSON__=" + json.dumps(_reported))
    else:
        for result in _reported:
            print(f"{result['name']}: {result['latency']}")
