"""Drives upstream TileLang on a case. Importing this takes seconds, so only worker processes do."""

import importlib.util
import sys
import time
from pathlib import Path
from typing import Any

import tilelang

from bench.cases import TARGET, Case


def _load(case: Case, examples: Path) -> Any:
    """The example's `@tilelang.jit` function, from under its autotuner if it has one."""
    path = examples / case.file
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = getattr(module, case.kernel)
    return getattr(function, "jit_impl", function)


def time_first_compile(case: Case, examples: Path, to_cubin: bool) -> float:
    """Seconds to trace and lower, and optionally to run nvcc. Imports and the host-side launcher are left out."""
    jit = _load(case, examples)
    target = tilelang.tvm.target.Target({"kind": "cuda", "arch": TARGET})
    start = time.perf_counter()
    with target, tilelang.tvm.transform.PassContext(opt_level=3, config=jit.pass_configs or {}):
        lowered = tilelang.lower(jit.get_tir(**case.values), target=target, enable_device_compile=to_cubin)
    seconds = time.perf_counter() - start
    assert "__global__" in lowered.kernel_source
    return seconds
