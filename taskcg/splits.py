"""Which tasks a model trains on, and which it is tested on."""

from itertools import combinations, permutations
from math import comb, perm
from typing import Any, Literal, Self

from numpy.random import RandomState
from pydantic import Field, model_validator

from taskcg.chance import stream
from taskcg.modules import IDENTITY, Benchmark, Task
from taskcg.settings import Settings

MOST_TASKS = 1_000_000
MOST_SLOTS = 32
TRADED = 3
Sides = tuple[list[Task], list[Task]]


def count_tasks(bench: Benchmark, k: int, slots: int) -> int:
    return perm(len(bench.modules), k) * comb(slots, k)


def check_tasks(bench: Benchmark, k: int, slots: int) -> None:
    """Raise if `all_tasks` cannot list these."""
    modules = len(bench.modules)
    if not 1 <= k <= modules:
        raise ValueError(f"k = {k}, but k must be 1 to {modules}: a task uses no module twice")
    if not k <= slots <= MOST_SLOTS:
        raise ValueError(f"slots = {slots}, but with k = {k} it must be {k} to {MOST_SLOTS}")
    if (count := count_tasks(bench, k, slots)) > MOST_TASKS:
        raise ValueError(
            f"k = {k} in {slots} slots is {count:,} tasks; the limit is {MOST_TASKS:,}"
        )


def paddings(order: Task, slots: int) -> list[Task]:
    """Every way to spread modules over the slots: one class of equivalent tasks.

    >>> paddings(("f1", "f2"), 3)
    [('f1', 'f2', 'id'), ('f1', 'id', 'f2'), ('id', 'f1', 'f2')]
    """
    tasks = []
    for places in combinations(range(slots), len(order)):
        task = [IDENTITY] * slots
        for place, name in zip(places, order, strict=True):
            task[place] = name
        tasks.append(tuple(task))
    return tasks


def all_tasks(bench: Benchmark, k: int, slots: int | None = None) -> list[Task]:
    """Every task of k distinct modules, with `id` in the other slots, class by class.

    >>> [len(all_tasks(benchmark("uniform"), 3, slots)) for slots in (3, 7)]
    [120, 4200]
    """
    slots = k if slots is None else slots
    check_tasks(bench, k, slots)
    return [task for order in permutations(bench.modules, k) for task in paddings(order, slots)]


def without_identity(task: Task) -> Task:
    return tuple(filter(IDENTITY.__ne__, task))


def shuffled(items: list[Any], rng: RandomState) -> list[Any]:
    return [items[place] for place in rng.permutation(len(items))]


class Split(Settings):
    """A rule that divides the tasks of `k` modules in `slots` slots, which default to `k`."""

    k: int
    slots: int = Field(default_factory=lambda given: given.get("k"))

    @property
    def name(self) -> str:
        """The split's name in tables."""
        return str(self.model_dump(include={"kind"})["kind"])

    @model_validator(mode="after")
    def _enough_slots(self) -> Self:
        if self.slots < self.k:
            raise ValueError(f"slots = {self.slots}, but it must be at least k = {self.k}")
        return self

    def check(self, bench: Benchmark) -> None:
        """Raise if this split cannot be made, without making it."""
        check_tasks(bench, self.k, self.slots)

    def orders(self, bench: Benchmark) -> int:
        """The most classes that the training tasks can come from."""
        return perm(len(bench.modules), self.k)

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        raise NotImplementedError

    def tasks(self, bench: Benchmark, seed: int = 0) -> Sides:
        """The training tasks and the test tasks, each in lexicographic order with `id` lowest."""
        self.check(bench)
        train, test = self.divide(bench, stream(seed, "split"))
        return in_order(bench, train), in_order(bench, test)

    def classes(self, bench: Benchmark) -> list[list[Task]]:
        return [paddings(order, self.slots) for order in permutations(bench.modules, self.k)]


def in_order(bench: Benchmark, tasks: list[Task]) -> list[Task]:
    number = bench.names.index
    return sorted(tasks, key=lambda task: tuple(map(number, task)))


def check_dial(n: int, low: int, high: int, reason: str) -> None:
    if not low <= n <= high:
        raise ValueError(f"n = {n}, but n must be {low} to {high}, {reason}")


BOTH_SIDES = "to leave at least one training task and one test task"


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
        check_dial(self.n, 1, count_tasks(bench, self.k, self.slots) - 1, BOTH_SIDES)

    def orders(self, bench: Benchmark) -> int:
        return min(self.n, super().orders(bench))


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
        check_dial(self.n, 1, comb(self.slots, self.k) - 1, BOTH_SIDES + " in each class")

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        classes = [shuffled(tasks, rng) for tasks in self.classes(bench)]
        train = [task for tasks in classes for task in tasks[: self.n]]
        return train, [task for tasks in classes for task in tasks[self.n :]]


class SharedClasses(Split):
    """Figure 5a: 80% of the classes train; `n` test classes trade 3 tasks with a training class.

    Classes and traded tasks are random. `as_published` picks both as the authors' code does,
    with the two confounds that docs/method.md describes.

    >>> train, test = SharedClasses(n=2).tasks(benchmark("uniform"))
    >>> len(train), len(test), len({*map(without_identity, train)} & {*map(without_identity, test)})
    (4032, 1008, 4)
    """

    kind: Literal["shared_classes"] = "shared_classes"
    k: int = 6
    slots: int = 7
    n: int
    as_published: bool = False

    @property
    def name(self) -> str:
        return self.kind + "_as_published" * self.as_published

    def check(self, bench: Benchmark) -> None:
        super().check(bench)
        if comb(self.slots, self.k) <= TRADED:
            raise ValueError(f"a class needs over {TRADED} tasks to trade {TRADED}: add slots")
        classes = perm(len(bench.modules), self.k)
        check_dial(self.n, 0, classes - classes * 4 // 5, "the number of test classes")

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
