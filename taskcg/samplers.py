"""Which tasks train and which test: the lists of tasks (2.1), and the paper's five splits."""

from functools import lru_cache
from itertools import combinations, permutations
from math import comb, perm
from typing import Any, ClassVar, Literal, Self

from numpy.random import RandomState
from pydantic import Field, model_validator

from taskcg.modules import IDENTITY, Benchmark, Task
from taskcg.seeding import seeded_rng, shuffled
from taskcg.settings import Settings, check_range
from twinaudit.errors import InputError

MOST_TASKS, MOST_SLOTS = 1_000_000, 32
TRADED = 3  # the tasks that a shared class gives to the other side
BOTH_SIDES = "to leave at least one training task and one test task"
Sides = tuple[list[Task], list[Task]]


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


def in_order(bench: Benchmark, tasks: list[Task]) -> list[Task]:
    letters = {name: chr(number) for number, name in enumerate(bench.names)}
    return sorted(tasks, key=lambda task: "".join(map(letters.__getitem__, task)))


def split_name(split: dict[str, Any]) -> str:
    """A split's name in tables, from its settings."""
    return f"{split['kind']}_as_published" if split.get("as_published") else split["kind"]


class Split(Settings):
    """A rule that divides the tasks of `k` modules in `slots` slots, which default to `k`.

    A subclass has a field `kind` with its name as the default, and a method `divide`.
    """

    no_spare_slots: ClassVar[str] = ""  # the reason, if `slots` must be `k`

    k: int
    slots: int = Field(default_factory=lambda given: given.get("k"))

    @property
    def name(self) -> str:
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

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        raise NotImplementedError

    def tasks(self, bench: Benchmark, seed: int | None = None) -> Sides:
        """The training tasks and the test tasks, each in lexicographic order with `id` lowest.

        `seed` is by default the one that made the benchmark, as it is in a run.
        """
        self.check(bench)
        train, test = self.divide(bench, seeded_rng(bench.seed if seed is None else seed, "split"))
        return in_order(bench, train), in_order(bench, test)

    def classes(self, bench: Benchmark) -> list[list[Task]]:
        return [[*paddings(order, self.slots)] for order in permutations(bench.modules, self.k)]


class WithinK(Split):
    """Figure 2: a random 80% of the tasks train.

    >>> [len(side) for side in WithinK(k=3, slots=7).tasks(benchmark("diverse"))]
    [3360, 840]
    """

    kind: Literal["within_k"] = "within_k"

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        tasks = shuffled(all_tasks(bench, self.k, self.slots), rng)
        cut = len(tasks) * 4 // 5
        return tasks[:cut], tasks[cut:]


class Prefix(Split):
    """The first `n` tasks of some order train."""

    k: int = 6
    n: int

    def check(self, bench: Benchmark) -> None:
        super().check(bench)
        check_range("n", self.n, 1, count_tasks(bench, self.k, self.slots) - 1, BOTH_SIDES)


class Random(Prefix):
    """Figure 6: the first `n` tasks of one shuffle train, so a larger `n` only adds tasks.

    >>> [len(side) for side in Random(n=10).tasks(benchmark("uniform"))]
    [10, 710]
    """

    kind: Literal["random"] = "random"

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        tasks = shuffled(all_tasks(bench, self.k, self.slots), rng)
        return tasks[: self.n], tasks[self.n :]


class Systematic(Prefix):
    """Figure 6: the first `n` tasks in lexicographic order train.

    >>> Systematic(n=2, k=3).tasks(benchmark("uniform"))[0]
    [('f1', 'f2', 'f3'), ('f1', 'f2', 'f4')]
    """

    kind: Literal["systematic"] = "systematic"

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        tasks = in_order(bench, all_tasks(bench, self.k, self.slots))
        return tasks[: self.n], tasks[self.n :]


class Equivalents(Split):
    """Figure 5b: `n` tasks of every class train, and the class's other tasks test.

    >>> [len(side) for side in Equivalents(n=2).tasks(benchmark("uniform"))]
    [1440, 3600]
    """

    kind: Literal["equivalents"] = "equivalents"
    k: int = 6
    slots: int = 7
    n: int

    def check(self, bench: Benchmark) -> None:
        super().check(bench)
        check_range("n", self.n, 1, comb(self.slots, self.k) - 1, BOTH_SIDES + " in each class")

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        classes = [shuffled(tasks, rng) for tasks in self.classes(bench)]
        train = [task for tasks in classes for task in tasks[: self.n]]
        return train, [task for tasks in classes for task in tasks[self.n :]]


class SharedClasses(Split):
    """Figure 5a: 80% of the classes train; `n` test classes trade 3 tasks with a training class.

    Classes and traded tasks are random. `as_published` picks both as the authors' code does,
    with the two confounds that docs/method.md describes.

    >>> train, test = SharedClasses(n=2).tasks(benchmark("uniform"))
    >>> len(train), len(test), int(agreements(benchmark("uniform"), train, test).eq(1).sum())
    (4032, 1008, 14)
    """

    kind: Literal["shared_classes"] = "shared_classes"
    k: int = 6
    slots: int = 7
    n: int
    as_published: bool = False

    def check(self, bench: Benchmark) -> None:
        super().check(bench)
        if comb(self.slots, self.k) <= TRADED:
            raise InputError(f"a class needs over {TRADED} tasks to trade {TRADED}: add slots")
        classes = perm(len(bench.modules), self.k)
        check_range("n", self.n, 0, classes - classes * 4 // 5, "(the number of test classes)")

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        classes = self.classes(bench)
        cut = len(classes) * 4 // 5
        if self.as_published:
            return self.trade_by_index(bench, classes[:cut], classes[cut:], rng)
        classes = [shuffled(tasks, rng) for tasks in shuffled(classes, rng)]
        for ours, theirs in zip(classes[: self.n], classes[cut:], strict=False):
            ours[:TRADED], theirs[:TRADED] = theirs[:TRADED], ours[:TRADED]
        train = [task for tasks in classes[:cut] for task in tasks]
        return train, [task for tasks in classes[cut:] for task in tasks]

    def trade_by_index(
        self, bench: Benchmark, ours: list[list[Task]], theirs: list[list[Task]], rng: RandomState
    ) -> Sides:
        train = in_order(bench, [task for tasks in ours for task in tasks])
        test = in_order(bench, [task for tasks in theirs for task in tasks])
        index = {task: place for place, task in enumerate(test)}
        moved: set[Task] = set()
        for tasks in theirs[: self.n]:
            moved.update(shuffled(tasks, rng)[:TRADED])
            # An index into the test list picks from the training list, as in the authors' code.
            moved.update(train[index[task]] for task in shuffled(tasks, rng)[:TRADED])
        return list(set(train) ^ moved), list(set(test) ^ moved)
