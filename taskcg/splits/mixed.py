"""Splits that train on tasks of several lengths, and test how far a model gets beyond them."""

from itertools import pairwise, permutations
from typing import Literal

from numpy.random import RandomState
from pydantic import Field

from taskcg.modules import Benchmark, Task, without_identity
from taskcg.samplers import Random, Sides, Split, WithinK, all_tasks, check_tasks
from taskcg.seeding import shuffled
from taskcg.settings import check_range
from taskcg.splits.custom import padded
from twinaudit.errors import InputError


class MixedLengths(Split):
    """Its runs bring the lengths in by turns, and a direct model has a layer for each slot."""

    no_spare_slots = "pads only its short tasks"
    k: int = Field(ge=2)


class MixedK(MixedLengths):
    """Every task of fewer than `k` modules trains, and `n` of those of `k`: by default 80%.

    Short tasks are padded at the end only, so padding makes no twins. The tasks of `k` modules are
    divided as `WithinK` or `Random` divides them, which makes those splits its controls.

    >>> [len(side) for side in MixedK(k=3).tasks(benchmark("uniform"))]  # 6 + 30 + 96, and 24
    [132, 24]
    """

    kind: Literal["mixed_k"] = "mixed_k"
    n: int | None = None

    def _control(self) -> Split:
        return WithinK(k=self.k) if self.n is None else Random(k=self.k, n=self.n)

    def check(self, bench: Benchmark) -> None:
        self._control().check(bench)

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        train, test = self._control().divide(bench, rng)
        shorter = (order for k in range(1, self.k) for order in permutations(bench.modules, k))
        return [padded(order, self.k) for order in shorter] + train, test


class HeldOutPrefixes(MixedLengths):
    """Single modules train, and at each length all but `share` of the tasks that extend those.

    The other tasks of `k` modules test. A task's *reach* is how many of its modules follow its
    longest prefix that trains.

    >>> uniform, split = benchmark("uniform"), HeldOutPrefixes(k=3, share=0.2)
    >>> [len(side) for side in split.tasks(uniform)]  # 6 + 24 + 77, and 120 - 77
    [107, 43]
    >>> sorted(set(split.reach(uniform).values()))
    [1, 2]
    """

    kind: Literal["held_out_prefixes"] = "held_out_prefixes"
    share: float = Field(default=0.12, gt=0, lt=1)

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        longest: list[Task] = [(name,) for name in bench.modules]
        train = longest.copy()
        for length in range(2, self.k + 1):
            longer = [(*t, name) for t in longest for name in bench.modules if name not in t]
            held_out = max(1, round(self.share * len(longer)))
            longest = shuffled(longer, rng)[held_out:]
            if not longest:
                raise InputError(
                    f"share = {self.share} leaves no task of {length} modules to train"
                )
            train += longest
        test = set(all_tasks(bench, self.k)) - set(longest)
        return [padded(task, self.k) for task in train], list(test)

    def reach(self, bench: Benchmark, seed: int | None = None) -> dict[Task, int]:
        """The reach of each test task."""
        train, test = self.tasks(bench, seed)
        known = set(map(without_identity, train))
        # Every prefix of a training task trains too, so we can count those that do not.
        return {t: sum(t[:end] not in known for end in range(1, self.k + 1)) for t in test}


class HeldOutPairs(MixedLengths):
    """`n` ordered pairs of modules never stand side by side in a training task, of any length.

    The tasks of `k` modules that hold one of those pairs test.

    >>> [len(side) for side in HeldOutPairs(k=3, n=1).tasks(benchmark("uniform"))]  # 6 + 29 + 112
    [147, 8]
    """

    kind: Literal["held_out_pairs"] = "held_out_pairs"
    n: int = 3

    def check(self, bench: Benchmark) -> None:
        super().check(bench)
        pairs = len(bench.modules) * (len(bench.modules) - 1)
        check_range("n", self.n, 1, pairs - 1, f"since there are {pairs} ordered pairs")

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        held_out = set(shuffled(all_tasks(bench, 2), rng)[: self.n])
        tasks = [task for k in range(1, self.k + 1) for task in all_tasks(bench, k)]
        train = [task for task in tasks if held_out.isdisjoint(pairwise(task))]
        if len(train[-1]) < self.k:
            raise InputError(f"n = {self.n} pairs leave no task of {self.k} modules to train")
        test = set(all_tasks(bench, self.k)) - set(train)
        return [padded(task, self.k) for task in train], list(test)


def longer_ks(k: int, slots: int, modules: int) -> range:
    """The lengths that `Longer` tests on. It takes plain numbers, as a record has them."""
    return range(k + 1, min(slots, modules) + 1)


class Longer(MixedLengths):
    """Every task of up to `k` modules trains, with `id` anywhere. Tasks of more modules test.

    A table has a row for each of those lengths, in the column `eval_k`.

    >>> [len(side) for side in Longer(k=2, slots=3).tasks(benchmark("uniform"))]  # 18 + 90
    [108, 120]
    """

    no_spare_slots = ""
    kind: Literal["longer"] = "longer"
    k: int = Field(ge=1)
    slots: int

    def test_ks(self, bench: Benchmark) -> range:
        return longer_ks(self.k, self.slots, len(bench.modules))

    def check(self, bench: Benchmark) -> None:
        if not (longer := self.test_ks(bench)):
            raise InputError(f"longer needs more than k = {self.k} slots, and more modules too")
        for k in [*range(1, self.k + 1), *longer]:
            check_tasks(bench, k, self.slots)

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        train = [t for k in range(1, self.k + 1) for t in all_tasks(bench, k, self.slots)]
        return train, [t for k in self.test_ks(bench) for t in all_tasks(bench, k, self.slots)]
