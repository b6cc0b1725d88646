"""A test for each entry of examples.toml: it runs the example, and lets the example's own reference judge it."""

import dataclasses
import functools
import importlib
import inspect
import os
import runpy
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import tilelang.autotuner
import tilelang.profiler
import tilelang.utils.tensor
import torch

from bench.suites import host, stand_ins

# The comparisons that examples define for themselves, and the parameters that make those raise.
OWN_COMPARISONS = ("assert_similar", "assert_tensors_similar", "validate_tensor_match", "calc_diff")
RAISING_PARAMETERS = ("raise_assert", "assert_", "should_raise")
CONFIGS_TRIED = 3

EXAMPLES = Path(os.environ["BENCH_EXAMPLES"])
ENTRIES = tomllib.loads(Path(__file__).with_name("examples.toml").read_text())


@dataclasses.dataclass
class Judge:
    """Watches an example's comparisons. One that fails counts even if the example only prints it."""

    patch: pytest.MonkeyPatch
    comparisons: int = 0
    problem: str = ""

    def watch(self, owner: Any, name: str) -> None:
        compare = getattr(owner, name)
        parameters = inspect.signature(compare).parameters if inspect.isfunction(compare) else {}

        @functools.wraps(compare)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            keywords |= {key: True for key in RAISING_PARAMETERS if key in parameters}
            try:
                result = compare(*arguments, **keywords)
            except AssertionError as error:
                self.problem = self.problem or f"{name}: {error}"
                raise
            self.comparisons += bool(host.launched)
            if result is False:
                distance = (arguments[0].double() - arguments[1].double()).abs().max()
                self.problem = self.problem or f"{name}: by up to {distance:.3g}"
            return result

        self.patch.setattr(owner, name, watched)


def _with_few_configs(autotune: Callable[..., Any]) -> Callable[..., Any]:
    def brief(*arguments: Any, **keywords: Any) -> Any:
        if isinstance(configs := keywords.get("configs"), list):
            keywords["configs"] = configs[:CONFIGS_TRIED]
        return autotune(*arguments, **keywords)

    return brief


def _run(path: Path, statements: str, judge: Judge) -> None:
    sys.path.insert(0, str(path.parent))
    is_script = not statements or statements.startswith("--")
    judge.patch.setattr(sys, "argv", [str(path), *(statements.split() if is_script else [])])
    if is_script:
        runpy.run_path(str(path), run_name="__main__")
        return
    module = importlib.import_module(path.stem)
    for name in OWN_COMPARISONS:
        if hasattr(module, name):
            judge.watch(module, name)
    vars(module)["stand_ins"] = stand_ins
    exec(statements, vars(module))


@pytest.mark.parametrize("example", ENTRIES)
def test_matches(example: str, monkeypatch: pytest.MonkeyPatch) -> None:
    judge = Judge(monkeypatch)
    judge.watch(torch, "allclose")
    judge.watch(torch.testing, "assert_close")
    judge.watch(stand_ins, "assert_near")
    judge.watch(tilelang.profiler.Profiler, "assert_allclose")
    judge.watch(tilelang.utils.tensor, "torch_assert_close")
    # Some examples time a call with arguments that `do_bench` does not pass on.
    monkeypatch.setattr(tilelang.profiler, "do_bench", lambda *_, **__: 1.0)
    for module in (tilelang, tilelang.autotuner):
        monkeypatch.setattr(module, "autotune", _with_few_configs(module.autotune))
    with host.restored(EXAMPLES):
        _run(EXAMPLES / f"{example}.py", ENTRIES[example], judge)
    assert not judge.problem, judge.problem
    assert judge.comparisons, "no comparison followed a launch"
