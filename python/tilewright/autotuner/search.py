"""From a problem to its winner: traces each config, compiles each in a process of its own, and holds the trials."""

import collections
import contextlib
import functools
import logging
import marshal
import math
import os
import sys
from typing import Any

from .. import _native, arrays, device
from ..errors import TilewrightError, UnsupportedError
from ..jit.compiling import compile_here
from ..jit.kernel import assemble, build, find_nvrtc
from ..profiler import do_bench
from ..tracing import PrimFunc
from ..transform.simplify import plan_of
from . import bundled, winners
from .problem import AutotuneResult, Problem, Trial
from .trials import Code, Trials

_log = logging.getLogger(__name__)
# A compile has at least this long, however short the limit for a run.
_LEAST_COMPILE_SECONDS = 120
_REASONS_SHOWN = 5


def _status_of(error: Exception) -> str:
    return "unsupported" if isinstance(error, UnsupportedError) else "invalid"


def _trace(problem: Problem, trial: Trial) -> PrimFunc | None:
    try:
        traced = problem.traced(trial.config)
        if not isinstance(traced, PrimFunc):
            raise TypeError(f"`{problem.name}` must return a `@T.prim_func`, but it returns {traced!r}")
        problem.key_of(traced)
        return traced
    except Exception as error:
        trial.drop(_status_of(error), str(error) if isinstance(error, TilewrightError) else repr(error))
        return None


def _compile_all(problem: Problem, traced: dict[Trial, PrimFunc], is_simulated: bool) -> dict[Trial, Code]:
    card = device.card_for(problem.options.target)
    pieces = list(traced.items())

    def compile_one(number: int) -> bytes:
        trial, func = pieces[number]
        try:
            built = build(func, card, problem.options_for(trial.config))
            if is_simulated:
                return marshal.dumps((plan_of(func, built.plan), b"", "", _native.thread_ir_of(built)))
            return marshal.dumps((plan_of(func, built.plan), assemble(built), _native.ptx_of(built), ""))
        except Exception as error:
            return marshal.dumps((_status_of(error), str(error)))

    if not is_simulated:
        find_nvrtc()
    workers = int(os.environ.get("TILELANG_AUTO_TUNING_CPU_COUNTS") or 0)
    replies = _native.in_workshop(compile_one, len(pieces), workers, max(problem.seconds, _LEAST_COMPILE_SECONDS))
    compiled = {}
    for (trial, _), reply in zip(pieces, replies, strict=True):
        outcome: Any = ("crashed", reply) if isinstance(reply, str) else marshal.loads(reply)
        if len(outcome) == 2:
            trial.drop(*outcome)
        else:
            compiled[trial] = outcome
    return compiled


def _count(trials: list[Trial]) -> str:
    counts = collections.Counter(trial.status for trial in trials if trial.status != "ok")
    return ", ".join(
        [f"{len(trials)} config{'s' * (len(trials) != 1)}", *(f"{n} {name}" for name, n in counts.items())]
    )


def _failure(problem: Problem, trials: list[Trial]) -> Exception:
    examples = list({trial.reason: trial for trial in reversed(trials)}.values())[::-1][:_REASONS_SHOWN]
    lines = [f"{trial.config} is {trial.status}:\n{trial.reason}" for trial in examples]
    statuses = {trial.status for trial in trials}
    is_ours = "unsupported" in statuses and statuses <= {"unsupported", "invalid"}
    kind = UnsupportedError if is_ours else TilewrightError
    return kind("\n\n".join([f"no config of `{problem.name}` is left: {_count(trials)}", *lines]))


def _device_of(problem: Problem) -> int:
    placed = [facts[1] for value in problem.inputs or () if (facts := arrays.describe(value))]
    return placed[0] if placed else device.current_device()


def _conclude(problem: Problem, winner: winners.Winner, traced: PrimFunc, trials: list[Trial]) -> AutotuneResult:
    config = dict(problem.configs[winner.config])
    latency = math.nan if winner.latency is None else winner.latency
    has_reference = problem.checking.ref_prog is not None
    ref_latency = math.nan if winner.ref_latency is None and has_reference else winner.ref_latency
    kernel = compile_here(traced, problem.options_for(config)).update_tuner_result(latency, config, ref_latency)
    return AutotuneResult(kernel, config, latency, ref_latency, trials)


def tune(problem: Problem) -> AutotuneResult:
    trials = [Trial(config) for config in problem.configs]
    trace = functools.cache(functools.partial(_trace, problem))
    first = next(filter(None, map(trace, trials)), None)
    if first is None:
        raise _failure(problem, trials)
    if (place := bundled.find_winner(problem, first, trials, trace)) is not None:
        return _conclude(problem, winners.Winner(place, "", None, None), trace(trials[place]) or first, [])
    index = _device_of(problem)
    is_simulated = index == arrays.HOST
    path = winners.path_for(
        problem, problem.key_of(first), "the simulator" if is_simulated else device.card_at(index).product
    )
    if stored := path and winners.load(path, len(trials)):
        traced = trace(trials[stored.config])
        with contextlib.suppress(TilewrightError):
            if traced and problem.key_of(traced) == stored.source:
                return _conclude(problem, stored, traced, [])

    compiled = _compile_all(problem, {trial: func for trial in trials if (func := trace(trial))}, is_simulated)
    if not compiled:
        raise _failure(problem, trials)
    card = device.card_for(problem.options.target).name if is_simulated else ""
    bench = _native.open_bench("local" if is_simulated else f"local+gpu:{index}", card, max(problem.seconds, 1))
    held = Trials(problem, bench)
    for trial, code in compiled.items():
        held.enter(trial, code)
    found = held.find_winner()
    del held, bench
    for trial in trials:
        _log.info("%s %s", problem.name, trial)
    if found is None:
        raise _failure(problem, trials)

    best, inputs = found
    traced, reference = trace(best), problem.checking.ref_prog
    assert traced is not None
    assert best.time is not None
    winner = winners.Winner(trials.index(best), problem.key_of(traced), None if is_simulated else best.time / 1e6, None)
    if reference is not None and not is_simulated:
        ref_latency = do_bench(functools.partial(reference, *inputs.copies()), warmup=5, rep=25, device=index)
        winner = winner._replace(ref_latency=ref_latency)
    if path:
        winners.store(path, winner)
    time = f"{best.time:,} steps of the simulator, which are not time" if is_simulated else f"{best.time / 1e3:.1f} µs"
    print(f"tilewright: tuned {problem.name} ({_count(trials)}): {best.config} takes {time}", file=sys.stderr)
    return _conclude(problem, winner, traced, trials)
