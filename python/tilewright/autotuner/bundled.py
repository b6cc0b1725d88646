"""Takes a tuning's winner from a bundle, where nothing is timed and no config is compiled."""

import math
from collections.abc import Callable, Sequence

from .. import arrays, device
from ..bundles import Entry
from ..bundles.choosing import bundles_for, may_compile
from ..bundles.matching import Search
from ..errors import BundleError
from ..tracing import PrimFunc
from .problem import Config, Problem, Trial


def _may_be(config: Config, entry: Entry) -> bool:
    """Integers and bools are written alike on both sides."""
    plain = {name: repr(value) for name, value in config.items() if type(value) in (int, bool)}
    return all(entry.values.get(name, text) == text for name, text in plain.items())


def _distance(entry: Entry, problem: Problem) -> float:
    """From the nearest call that it won. A kernel with dynamic sizes may have a winner for each."""
    elements = sum(math.prod(facts[4]) for value in problem.inputs or () if (facts := arrays.describe(value)))
    return min((abs(math.log((won + 1) / (elements + 1))) for won in entry.won_at), default=math.inf)


def find_winner(
    problem: Problem, first: PrimFunc, trials: Sequence[Trial], trace: Callable[[Trial], PrimFunc | None]
) -> int | None:
    """Its place among the trials, or None if they are to be held. Raises if they may not be."""
    bundles, card = bundles_for(first.function), device.card_for(problem.options.target)
    named = [entry for bundle in bundles for entry in bundle.entries if entry.kernel == problem.name]
    likely = [index for index, trial in enumerate(trials) if any(_may_be(trial.config, entry) for entry in named)]
    searches: list[Search] = []
    for indices in (likely, sorted(set(range(len(trials))) - set(likely))) if bundles else ():
        ranked = []
        for index in indices:
            if traced := trace(trials[index]):
                searches.append(Search(traced, card, problem.options_for(trials[index].config), bundles))
                if found := searches[-1].run():
                    ranked.append((_distance(found.entry, problem), index))
        if ranked:
            return min(ranked)[1]
    if may_compile(bundles):
        return None
    searches = [search for search in searches if search.obstacles] or searches
    example = searches[0] if searches else Search(first, card, problem.options, bundles)
    raise BundleError(f"no config of `{problem.name}` is bundled for these values. One is:\n{example.describe_miss()}")
