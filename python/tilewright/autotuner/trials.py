"""Runs each candidate in `tl-runner`, so that one that faults or hangs costs only its row.

Invariant: a candidate is timed only after its results have been checked, and every run starts from the same inputs.
"""

import functools
from collections.abc import Sequence
from typing import Any

from .. import _native, arrays
from ..engine.param import params_of
from ..errors import ArgumentError, KernelError, notify
from ..launching import Launchable
from ..profiler import Profiler, assert_results_close
from .problem import Problem, Trial

# The plan, the cubin, the PTX, and thread IR for the simulator.
Code = tuple[str, bytes, str, str]

_MOST_CAMPS = 4
_FINALISTS = 4
_FINALIST_MARGIN = 1.25


class Call(Launchable):
    """A candidate bound to tensors on the CPU, which it keeps alive. It launches nothing itself."""

    is_observed = False

    def __init__(self, code: Code, inputs: Sequence[Any]) -> None:
        super().__init__(code[0])
        self.code = code
        self._kept: list[Any] = []
        self._bound: tuple[arrays.Sizes, arrays.Sizes] | None = None
        written = [parameter.is_written for parameter in self.passed]
        written += [False] * (len(inputs) - len(written))
        self._inputs = [
            arrays.duplicate(value) if is_written and arrays.is_tensor(value) else value
            for value, is_written in zip(inputs, written, strict=False)
        ]
        self.outputs = arrays.as_list(self(*self._inputs))

    @property
    def described(self) -> tuple[Code, arrays.Sizes, arrays.Sizes]:
        if self._bound is None:
            raise ArgumentError("its grid is empty, so there is nothing to time")
        return self.code, *self._bound

    def _simulate(self, slots: arrays.Sizes, spans: arrays.Sizes) -> None:
        self._bound = slots, spans

    def _allocator(self, like: object, device: int, dtype: str) -> arrays.Allocator:
        allocate, kept = arrays.allocator(like, device, dtype), self._kept

        def keep(shape: arrays.Sizes, strides: arrays.Sizes) -> Any:
            kept.append(allocate(shape, strides))
            return kept[-1]

        return keep

    def _default_device(self) -> int:
        return arrays.HOST


class Inputs:
    """One set of inputs, and what the candidates that take it must give."""

    def __init__(self, problem: Problem, given: Sequence[Any]) -> None:
        self.checking = problem.checking
        self.given = list(given)
        self.on_host = [arrays.duplicate(value, "cpu") if arrays.is_torch(value) else value for value in given]
        # Candidates that agree with one another, each group with the results of its first.
        self.camps: list[tuple[Call | None, list[Trial]]] = []

    def copies(self) -> list[Any]:
        return [arrays.duplicate(value) if arrays.is_tensor(value) else value for value in self.given]

    @functools.cached_property
    def wanted(self) -> list[Any]:
        assert self.checking.ref_prog is not None
        return arrays.as_list(self.checking.ref_prog(*self.copies()))

    def judge(self, call: Call, trial: Trial) -> None:
        checking = self.checking
        if checking.skip_check:
            return
        if checking.ref_prog is None:
            return self._join_camp(call, trial)
        wanted = self.wanted
        place = next((value.device for value in (*self.given, *wanted) if arrays.is_torch(value)), None)
        got = [arrays.duplicate(value, place) if place else value for value in call.outputs]
        try:
            if checking.manual_check_prog is not None:
                checking.manual_check_prog(got, wanted)
            else:
                assert_results_close(got, wanted, checking.rtol, checking.atol, checking.max_mismatched_ratio)
        except Exception as mismatch:
            trial.drop("wrong", mismatch)

    def _join_camp(self, call: Call, trial: Trial) -> None:
        difference = None
        for first, members in self.camps:
            found = first and _native.disagreement(call.described, first.described)
            if first and found is None:
                members.append(trial)
                return
            difference = difference or found
        trial.reason = str(difference or "")
        self.camps.append((call if len(self.camps) < _MOST_CAMPS else None, [trial]))

    def settle(self, name: str) -> None:
        """With no reference, the results that most candidates give are the right ones."""
        if len(self.camps) < 2:
            return
        *others, largest = sorted((members for _, members in self.camps), key=len)
        example = self.camps[1][1][0]
        difference = example.reason
        for _, members in self.camps:
            members[0].reason = ""
        if len(largest) <= sum(map(len, others)):
            notify(
                f"{name}: its results depend on the config, and without a `ref_prog` none is known to be right. "
                f"With {example.config}, {difference}"
            )
            return
        for trial in (trial for members in others for trial in members):
            trial.drop("differs", f"its results differ from those that {len(largest)} other configs agree on")


class Trials:
    def __init__(self, problem: Problem, bench: _native.Bench) -> None:
        self._problem = problem
        self._bench = bench
        self._inputs: dict[str, Inputs] = {}
        self._entered: dict[Trial, tuple[Code, Inputs]] = {}

    def _inputs_for(self, code: Code) -> Inputs:
        problem, kernel = self._problem, Launchable(code[0])
        profiler = Profiler(*params_of(kernel.parameters, kernel.results), problem.checking.supply_type)
        params = profiler._get_params()
        key = repr(params)
        if key not in self._inputs:
            supply = problem.checking.supply_prog
            given = problem.inputs or (supply(params) if supply else profiler._get_inputs())
            self._inputs[key] = Inputs(problem, given)
        return self._inputs[key]

    def enter(self, trial: Trial, code: Code) -> None:
        inputs = self._inputs_for(code)
        try:
            checked = Call(code, inputs.on_host)
            self._bench.run(checked.described)
        except ArgumentError as misfit:
            return trial.drop("invalid", misfit)
        except KernelError as fault:
            return trial.drop("crashed", fault)
        inputs.judge(checked, trial)
        if trial.status != "ok":
            return
        timed = Call(code, inputs.on_host)
        try:
            trial.time = self._bench.time(timed.described)
        except KernelError as fault:
            return trial.drop("crashed", fault)
        self._entered[trial] = code, inputs

    def find_winner(self) -> tuple[Trial, Inputs] | None:
        """The fastest few are timed again in alternating turns, and only those times decide."""
        for inputs in self._inputs.values():
            inputs.settle(self._problem.name)
        while ranked := sorted((each for each in self._entered if each.status == "ok"), key=_time_of):
            close = [each for each in ranked[:_FINALISTS] if _time_of(each) <= _FINALIST_MARGIN * _time_of(ranked[0])]
            calls = [Call(code, inputs.on_host) for code, inputs in map(self._entered.__getitem__, close)]
            outcomes = self._bench.contest([call.described for call in calls]) if len(calls) > 1 else []
            for trial, outcome in zip(close, outcomes, strict=False):
                if isinstance(outcome, str):
                    trial.drop("crashed", outcome)
                else:
                    trial.time = outcome
            if left := [each for each in close if each.status == "ok"]:
                winner = min(left, key=_time_of)
                return winner, self._entered[winner][1]
        return None


def _time_of(trial: Trial) -> int:
    assert trial.time is not None
    return trial.time
