"""A split that keeps equivalent tasks on one side."""

from functools import lru_cache
from itertools import permutations
from typing import Literal

import numpy as np
from numpy.random import RandomState
from pydantic import Field
from scipy import sparse

from taskcg.base.machine import torch_defaults
from taskcg.measures import Overlaps
from taskcg.modules import Benchmark, Task
from taskcg.samplers import Sides, Split, paddings
from taskcg.seeding import shuffled
from twinaudit.errors import InputError


@lru_cache(maxsize=32)
@torch_defaults()
def components(bench: Benchmark, k: int, threshold: float) -> list[list[Task]]:
    """The orders of k modules, in groups that no agreement above `threshold` links."""
    orders = list(permutations(bench.modules, k))
    overlaps = Overlaps(bench, orders)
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
