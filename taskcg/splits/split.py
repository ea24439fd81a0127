"""What every split has in common, and the lists of tasks that splits divide."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import combinations, permutations
from math import comb, perm
from typing import Any, ClassVar, Self

from numpy.random import RandomState
from pydantic import Field, model_validator

from taskcg.base.chance import stream
from taskcg.base.errors import InputError, check_range, unknown
from taskcg.base.settings import Settings
from taskcg.tasks.modules import IDENTITY, Benchmark, Task

MOST_TASKS = 1_000_000
MOST_SLOTS = 32
Sides = tuple[list[Task], list[Task]]
# The numbers that only some splits have. Each stands in a run's name by its first letter, and is
# a column of tables, with this type.
DIALS = {"n": "Int64"} | dict.fromkeys(["threshold", "shared", "alpha", "share"], "float")


def count_tasks(bench: Benchmark, k: int, slots: int) -> int:
    return perm(len(bench.modules), k) * comb(slots, k)


def check_tasks(bench: Benchmark, k: int, slots: int) -> None:
    """Raise if `all_tasks` cannot list these."""
    check_range("k", k, 1, len(bench.modules), "since a task uses no module twice")
    check_range("slots", slots, k, MOST_SLOTS, f"for k = {k}")
    if (count := count_tasks(bench, k, slots)) > MOST_TASKS:
        raise InputError(
            f"k = {k} in {slots} slots is {count:,} tasks; the limit is {MOST_TASKS:,}"
        )


@lru_cache(maxsize=4096)
def paddings(order: Task, slots: int) -> tuple[Task, ...]:
    """Every way to spread modules over the slots: one class of equivalent tasks.

    >>> paddings(("f1", "f2"), 3)
    (('f1', 'f2', 'id'), ('f1', 'id', 'f2'), ('id', 'f1', 'f2'))
    """
    tasks = []
    for places in combinations(range(slots), len(order)):
        task = [IDENTITY] * slots
        for place, name in zip(places, order, strict=True):
            task[place] = name
        tasks.append(tuple(task))
    return tuple(tasks)


def all_tasks(bench: Benchmark, k: int, slots: int | None = None) -> list[Task]:
    """Every task of k distinct modules, with `id` in the other slots, class by class.

    >>> [len(all_tasks(benchmark("uniform"), 3, slots)) for slots in (3, 7)]
    [120, 4200]
    """
    slots = k if slots is None else slots
    check_tasks(bench, k, slots)
    return [task for order in permutations(bench.modules, k) for task in paddings(order, slots)]


KINDS: dict[str, type["Split"]] = {}


class Split(Settings):
    """A rule that divides the tasks of `k` modules in `slots` slots, which default to `k`.

    A subclass has a field `kind` with its name as the default, and a method `divide`.
    """

    label: ClassVar[str] = "custom"  # the default `experiment` of its runs
    no_spare_slots: ClassVar[str] = ""  # the reason, if `slots` must be `k`

    k: int
    slots: int = Field(default_factory=lambda given: given.get("k"))

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if "kind" in cls.model_fields:
            KINDS[cls.model_fields["kind"].default] = cls

    @property
    def name(self) -> str:
        """The split's name in tables."""
        return split_name(dict(self))

    @model_validator(mode="after")
    def _fitting_slots(self) -> Self:
        if self.slots < self.k:
            raise InputError(f"slots = {self.slots}, but it must be at least k = {self.k}")
        if self.no_spare_slots and self.slots > self.k:
            raise InputError(f"{self.name} {self.no_spare_slots}, so slots must be k = {self.k}")
        return self

    def check(self, bench: Benchmark) -> None:
        """Raise if this split cannot be made, without making it."""
        check_tasks(bench, self.k, self.slots)

    def orders(self, bench: Benchmark) -> int:
        """The most classes that the training tasks can come from."""
        return perm(len(bench.modules), self.k)

    def test_ks(self, bench: Benchmark) -> list[int]:
        """The test tasks get one score, under `k`, or else a score for each of these lengths."""
        return [self.k]

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        raise NotImplementedError

    def tasks(self, bench: Benchmark, seed: int | None = None) -> Sides:
        """The training tasks and the test tasks, each in lexicographic order with `id` lowest.

        `seed` is by default the one that made the benchmark, as it is in a run.
        """
        self.check(bench)
        train, test = self.divide(bench, stream(bench.seed if seed is None else seed, "split"))
        return in_order(bench, train), in_order(bench, test)

    def classes(self, bench: Benchmark) -> list[list[Task]]:
        return [[*paddings(order, self.slots)] for order in permutations(bench.modules, self.k)]


def dial_columns(splits: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """The dials for a table of these splits. Every table has the first two."""
    used = {"n", "threshold"}.union(*splits)
    return {dial: kind for dial, kind in DIALS.items() if dial in used}


def in_order(bench: Benchmark, tasks: list[Task]) -> list[Task]:
    letters = {name: chr(number) for number, name in enumerate(bench.names)}
    return sorted(tasks, key=lambda task: "".join(map(letters.__getitem__, task)))


def split_name(split: dict[str, Any]) -> str:
    return f"{split['kind']}_as_published" if split.get("as_published") else split["kind"]


def named_split(text: str) -> Split:
    """A built-in split from its kind and settings.

    >>> named_split("within_k:k=3,slots=7")
    WithinK(k=3, slots=7, kind='within_k')
    """
    kind, *settings = re.split(r"[\s:,]+", re.sub(r"\s*=\s*", "=", text).strip(" :,"))
    if kind not in KINDS:
        raise unknown("split", kind, sorted(KINDS.keys() - {"custom"}))
    given: dict[str, Any] = dict(setting.partition("=")[::2] for setting in settings)
    return KINDS[kind](**given)
