"""Splits that the paper does not have: two that mend its faults, and your own."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, permutations
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.random import RandomState
from pydantic import Field, model_validator

from taskcg.coverage import cells
from taskcg.equivalence import Overlaps
from taskcg.modules import IDENTITY, Benchmark, Task
from taskcg.splits import (
    MOST_SLOTS,
    Equivalents,
    Prefix,
    Random,
    SharedClasses,
    Sides,
    Split,
    Systematic,
    WithinK,
    all_tasks,
    paddings,
    shuffled,
    without_identity,
)

CANDIDATES = 20_000  # the most tasks that a design chooses among


@lru_cache(maxsize=32)
def components(bench: Benchmark, k: int, threshold: float) -> list[list[Task]]:
    """The orders of k modules, in groups that no agreement above `threshold` links."""
    orders = list(permutations(bench.modules, k))
    overlaps = Overlaps(bench, orders)
    group = np.arange(overlaps.count)
    for _, shares in overlaps.shares(np.arange(overlaps.count)):
        for linked in shares > threshold:
            if len(joined := np.unique(group[linked])) > 1:
                group[np.isin(group, joined)] = joined[0]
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
            raise ValueError(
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
        yield from rows + [row[::-1] for row in rows] * (count % 2)


class Designed(Prefix):
    """`n` tasks train, chosen to cover positions and adjacent pairs as evenly as they can.

    It starts from Williams squares, and swaps one task at a time while that lowers the sum of the
    squared counts. So it is exact where such squares exist, and otherwise a local best.

    >>> uniform = benchmark("uniform")
    >>> slots, pairs = coverage_counts(uniform, Designed(n=6).tasks(uniform)[0])
    >>> int((slots == 1).sum(axis=None)), int((pairs == 1).sum(axis=None))
    (36, 30)
    """

    kind: Literal["designed"] = "designed"

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        tasks = shuffled(all_tasks(bench, self.k, self.slots), rng)
        start = self.squares(bench, rng) if self.k == self.slots else []
        pool = list(dict.fromkeys([*start, *tasks]))[: max(CANDIDATES, self.n)]
        positions, pairs = cells(bench, pool)
        covered = np.hstack([positions, pairs + positions.max() + 1])
        counts = np.bincount(covered[: self.n].ravel(), minlength=covered.max() + 1)
        # A task that has the pair `id id` several times also adds to that count itself.
        own = (covered[:, :, None] == covered[:, None]).sum((1, 2))
        chosen, improved = np.arange(self.n), len(pool) > self.n
        while improved:
            improved = False
            for place, old in enumerate(chosen.tolist()):
                np.subtract.at(counts, covered[old], 1)
                cost = (2 * counts[covered].sum(1) + own).astype(float)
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


def padded(task: Task, slots: int) -> Task:
    return (*task, *[IDENTITY] * (slots - len(task)))


class Custom(Split):
    """Your own lists of tasks, which may repeat a module. Short ones are padded with `id`.

    >>> split = Custom(train=[("sort", "shift"), ("shift", "shift")], test=[("sort",)])
    >>> split.k, split.test
    (2, (('sort', 'id'),))
    """

    kind: Literal["custom"] = "custom"
    k: int = 0  # the most modules in a task
    slots: int = 0
    train: tuple[Task, ...] = Field(repr=False)
    test: tuple[Task, ...] = Field(repr=False)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: dict[str, Any]) -> dict[str, Any]:
        sides = {side: list(given.get(side, ())) for side in ("train", "test")}
        for side, tasks in sides.items():
            if not tasks or any(isinstance(task, str) or not len(task) for task in tasks):
                raise ValueError(
                    f"{side} must list one or more tasks, each a tuple of module names"
                )
        everything = [*sides["train"], *sides["test"]]
        longest = max(map(len, everything))
        slots = given.get("slots", longest)
        if not longest <= slots <= MOST_SLOTS:
            raise ValueError(f"slots = {slots}, but it must be {longest} to {MOST_SLOTS}")
        for side, tasks in sides.items():
            sides[side] = list(dict.fromkeys(padded(task, slots) for task in tasks))
        k = max(len(without_identity(task)) for task in everything)
        return given | sides | {"k": k, "slots": slots}

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        if both := set(self.train) & set(self.test):
            raise ValueError(f"the task {' '.join(min(both))} is on both sides")
        return self

    def check(self, bench: Benchmark) -> None:
        bench.check(sorted({name for task in self.train + self.test for name in task}))

    def orders(self, bench: Benchmark) -> int:
        return len(set(map(without_identity, self.train)))

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        return list(self.train), list(self.test)


AnySplit = Annotated[
    WithinK | Random | Systematic | Equivalents | SharedClasses | TwinFree | Designed | Custom,
    Field(discriminator="kind"),
]
