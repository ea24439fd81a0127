"""How far the coverage of a split's test tasks lies from that of its training tasks."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from taskcg.measures import cells, coverage_counts
from taskcg.modules import Benchmark, Numbers, Task
from taskcg.seeding import seeded_rng
from twinaudit.errors import InputError

DEALS = 100


def gaps(bench: Benchmark, train: Sequence[Task], test: Sequence[Task]) -> list[pd.DataFrame]:
    """The two tables of `coverage_counts`, true where only test tasks have the position or pair."""
    sides = zip(coverage_counts(bench, train), coverage_counts(bench, test), strict=True)
    return [(trained == 0) & (tested > 0) for trained, tested in sides]


def divergences(
    bench: Benchmark, train: Sequence[Task], test: Sequence[Task]
) -> Callable[[Numbers], dict[str, float]]:
    """The shifts of these tasks, as a function of the places of those that test."""
    positions, pairs = cells(bench, [*train, *test])
    names, slots = len(bench.names), positions.shape[1]

    def counts(places: Numbers | slice) -> list[Numbers]:
        """One array for each slot, and a last for the pairs."""
        by_slot = np.bincount(positions[places].ravel(), minlength=slots * names)
        return [*by_slot.reshape(slots, -1), np.bincount(pairs[places].ravel(), minlength=names**2)]

    def divergence(tested: Numbers, both: Numbers) -> float:
        ours, theirs = tested[both > 0], (both - tested)[both > 0] + 0.5
        return float(rel_entr(ours / ours.sum(), theirs / theirs.sum()).sum())

    def of(places: Numbers) -> dict[str, float]:
        *by_slot, by_pair = map(divergence, counts(places), totals)
        return {"position_shift": float(np.mean(by_slot)), "pair_shift": by_pair}

    totals = counts(slice(None))
    return of


def shifts(bench: Benchmark, train: Sequence[Task], test: Sequence[Task]) -> dict[str, float]:
    """KL(test ‖ train) in nats: of the module in a slot, on average, and of adjacent pairs.

    Each cell that either side has gets half a training task more, so that a gap stays finite.

    >>> found = shifts(benchmark("uniform"), [("f1", "f2")], [("f2", "f1")])
    >>> {name: round(shift, 3) for name, shift in found.items()}  # log(1 / 0.25)
    {'position_shift': 1.386, 'pair_shift': 1.386}
    """
    if not (len(train) and len(test)):
        raise InputError("a shift needs at least one task on each side")
    return divergences(bench, train, test)(len(train) + np.arange(len(test)))


def chance_shifts(bench: Benchmark, train: Sequence[Task], test: Sequence[Task]) -> pd.DataFrame:
    """The shifts of many random deals of the same tasks into sides of the same sizes."""
    of, rng = divergences(bench, train, test), seeded_rng(0, "deals")
    deals = (rng.permutation(len(train) + len(test))[: len(test)] for _ in range(DEALS))
    return pd.DataFrame(map(of, deals))
