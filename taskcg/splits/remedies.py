"""Splits that mend the two faults: twins across the sides, and gaps in coverage."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, permutations
from typing import Literal

import numpy as np
from numpy.random import RandomState
from pydantic import Field
from scipy import sparse

from taskcg.base.machine import torch_defaults
from taskcg.measures import Overlaps, cells
from taskcg.modules import Benchmark, Task, without_identity
from taskcg.samplers import Prefix, Sides, Split, all_tasks, paddings
from taskcg.seeding import shuffled
from twinaudit.errors import InputError

CANDIDATES = 20_000  # the most tasks that a design chooses among
recent_overlaps = lru_cache(maxsize=8)(Overlaps)


def overlaps_of(bench: Benchmark, tasks: Iterable[Task], whole: bool = False) -> Overlaps:
    """On the usual random inputs. Seeds and splits often have the same orders, and share these."""
    return recent_overlaps(bench, frozenset(map(without_identity, set(tasks))), None, whole)


@lru_cache(maxsize=32)
@torch_defaults()
def components(bench: Benchmark, k: int, threshold: float) -> list[list[Task]]:
    """The orders of k modules, in groups that no agreement above `threshold` links."""
    orders = list(permutations(bench.modules, k))
    overlaps = overlaps_of(bench, orders)
    parts = overlaps.shares(np.arange(overlaps.count))
    links = sparse.vstack([sparse.csr_array(shares > threshold) for _, shares in parts])
    _, group = sparse.csgraph.connected_components(links, directed=False)
    # Groups stand in the order of their first task. Stored runs' keys depend on that.
    found: dict[int, list[Task]] = {}
    for order, number in zip(orders, group[overlaps.functions(orders)].tolist(), strict=True):
        found.setdefault(number, []).append(order)
    return list(found.values())


class TwinFree(Split):
    """About 80% of the tasks train, and no test task agrees with one of them above `threshold`.

    Tasks that are linked by a chain of such agreements go to the same side.

    >>> train, test = TwinFree(k=3, threshold=0.5).tasks(benchmark("diverse"))
    >>> len(train), len(test), bool(agreements(benchmark("diverse"), train, test).max() <= 0.5)
    (96, 24, True)
    """

    kind: Literal["twin_free"] = "twin_free"
    threshold: float = Field(default=0.99, ge=0, lt=1)

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        groups = shuffled(components(bench, self.k, self.threshold), rng)
        if len(groups) == 1:
            raise InputError(
                f"agreements above {self.threshold} link all tasks of k = {self.k}, so no split "
                "is twin-free; raise the threshold"
            )
        total = sum(map(len, groups))
        room, test = total - total * 4 // 5, set[Task]()
        for group in groups:
            if len(test) + len(group) <= room:
                test.update(group)
        test = test or set(min(groups, key=len))
        train = [order for group in groups for order in group if order not in test]
        return (
            [task for order in train for task in paddings(order, self.slots)],
            [task for order in test for task in paddings(order, self.slots)],
        )


def williams_rows(bench: Benchmark, rng: RandomState) -> Iterator[Task]:
    """The rows of one Williams square after another, each with the modules shuffled afresh.

    With an even number of modules, a square has each in each slot once, and after each other once.
    """
    count = len(bench.modules)
    zigzag = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(count)]
    while True:
        names = shuffled(list(bench.modules), rng)
        rows = [tuple(names[(z + row) % count] for z in zigzag) for row in range(count)]
        yield from rows
        if count % 2:
            yield from (row[::-1] for row in rows)


class Designed(Prefix):
    """`n` tasks train, chosen to cover positions and adjacent pairs as evenly as they can.

    It starts from Williams squares, and swaps one task at a time while that lowers the sum of the
    squared counts. So it is exact where such squares exist, and otherwise a local best.

    >>> uniform = benchmark("uniform")
    >>> slots, pairs = coverage_counts(uniform, Designed(n=6).tasks(uniform)[0])
    >>> int((slots == 1).to_numpy().sum()), int((pairs == 1).to_numpy().sum())
    (36, 30)
    """

    kind: Literal["designed"] = "designed"

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        tasks = shuffled(all_tasks(bench, self.k, self.slots), rng)
        start = self.squares(bench, rng) if self.k == self.slots else []
        pool = list(dict.fromkeys([*start, *tasks]))[: max(CANDIDATES, self.n)]
        positions, pairs = cells(bench, pool)
        # [tasks, 2 * slots - 1]: each task's positions and pairs, numbered without overlap.
        covered = np.hstack([positions, pairs + positions.max() + 1])
        counts = np.bincount(covered[: self.n].ravel(), minlength=covered.max() + 1)
        # A task that has the pair `id id` several times also adds to that count itself.
        repeats = (covered[:, :, None] == covered[:, None]).sum((1, 2))
        chosen, improved = np.arange(self.n), len(pool) > self.n
        while improved:
            improved = False
            for place, old in enumerate(chosen.tolist()):
                np.subtract.at(counts, covered[old], 1)
                # A task adds 1 to each count c that it covers, and c² then grows by 2c + 1.
                cost = (2 * counts[covered].sum(1) + repeats).astype(float)
                cost[np.delete(chosen, place)] = np.inf
                if cost.min() < cost[old]:
                    chosen[place], improved = cost.argmin(), True
                np.add.at(counts, covered[chosen[place]], 1)
        train = {pool[place] for place in chosen}
        return list(train), [task for task in tasks if task not in train]

    def squares(self, bench: Benchmark, rng: RandomState) -> list[Task]:
        """Up to `n` rows of squares that have no row in common."""
        count, rows = len(bench.modules), williams_rows(bench, rng)
        found: dict[Task, None] = {}
        for _ in range(100):
            square = dict.fromkeys(row[: self.k] for row in islice(rows, count * (1 + count % 2)))
            if found.keys().isdisjoint(square):
                found |= square
        return list(found)[: self.n]
