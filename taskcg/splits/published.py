"""The splits of the paper's published version, which vary equivalence and coverage by degrees."""

from itertools import islice
from typing import Literal

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from pydantic import Field

from taskcg.modules import Benchmark, Numbers, Task
from taskcg.samplers import Sides, Split, all_tasks, count_tasks, paddings
from taskcg.seeding import shuffled
from taskcg.settings import check_range
from taskcg.splits.remedies import components
from twinaudit.errors import InputError


class SharedGroups(Split):
    """Whole groups train or test, and then a share of the test groups trade half of their tasks.

    A *group* holds the tasks that a chain of agreements above `threshold` links. The largest
    trains, and others fill training up to half of all tasks. `shared` is a share of the test groups
    with two or more tasks. A higher one only adds trades, and a trade keeps both sides' sizes.

    >>> diverse = benchmark("diverse")
    >>> [len(side) for side in SharedGroups(shared=0.5).tasks(diverse)]
    [360, 360]
    >>> [float(SharedGroups(shared=s).has_group_in_training(diverse).mean()) for s in (0, 1)]
    [0.0, 1.0]
    """

    kind: Literal["shared_groups"] = "shared_groups"
    k: int = 6
    threshold: float = Field(default=0.01, ge=0, lt=1)
    shared: float = Field(ge=0, le=1)

    def groups(self, bench: Benchmark) -> list[list[Task]]:
        self.check(bench)
        return [
            [task for order in orders for task in paddings(order, self.slots)]
            for orders in components(bench, self.k, self.threshold)
        ]

    def has_group_in_training(self, bench: Benchmark, seed: int | None = None) -> NDArray[np.bool_]:
        """For each test task, whether its group holds a training task. The mean is δ_equiv."""
        group = {task: number for number, tasks in enumerate(self.groups(bench)) for task in tasks}
        train, test = ([group[task] for task in side] for side in self.tasks(bench, seed))
        return np.isin(test, train)

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        train, *others = sorted(self.groups(bench), key=len, reverse=True)
        if not others:
            raise InputError(
                f"shared_groups needs two groups, but agreements above {self.threshold} link all "
                f"tasks of k = {self.k}; raise the threshold"
            )
        half, held_out = count_tasks(bench, self.k, self.slots) // 2, []
        for group in shuffled(others, rng):
            if len(train) + len(group) <= half:
                train += group
            else:
                held_out.append(shuffled(group, rng))
        # A small group is likelier to have found room, so the order above is no longer random.
        trading = shuffled([group for group in held_out if len(group) > 1], rng)
        if self.shared and not trading:
            raise InputError(
                f"shared_groups has nothing to share: at threshold {self.threshold} every test "
                "group is one task; lower the threshold, or add slots"
            )
        trading = trading[: int(self.shared * len(trading) + 0.5)]
        joining = {task for group in trading for task in group[: len(group) // 2]}
        if len(joining) > len(train):
            raise InputError(
                f"shared_groups would trade {len(joining):,} tasks at shared = {self.shared}, but "
                f"only {len(train):,} train; share fewer groups"
            )
        moved = joining | set(islice(shuffled(train, rng), len(joining)))
        test = {task for group in held_out for task in group}
        return list(set(train) ^ moved), list(test ^ moved)


class Shifted(Split):
    """`n` different tasks train and `n` others test, drawn by weights that `alpha` pulls apart."""

    no_spare_slots = "has no weight for id"
    k: int = 6
    n: int = 100
    alpha: float = Field(ge=0, le=1)

    def check(self, bench: Benchmark) -> None:
        super().check(bench)
        tasks = count_tasks(bench, self.k, self.slots)
        check_range("n", self.n, 1, tasks // 2, f"since n is drawn twice from {tasks:,} tasks")

    def favoured(self, tasks: Numbers, modules: int) -> NDArray[np.bool_]:
        """Which parts of each task training favours. Modules are numbered from 0."""
        raise NotImplementedError

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        tasks = all_tasks(bench, self.k)
        favoured = self.favoured(bench.numbers(tasks).numpy() - 1, len(bench.modules))
        weights = (
            np.where(liked, 1 + 10 * self.alpha, 1 - 0.95 * self.alpha).prod(1)
            for liked in (favoured, ~favoured)
        )
        # The first n to finish such a race are n draws by weight, without replacement.
        to_train, to_test = (rng.standard_exponential(len(tasks)) / weight for weight in weights)
        train = to_train.argsort()[: self.n]
        to_test[train] = np.inf
        return [tasks[i] for i in train], [tasks[i] for i in to_test.argsort()[: self.n]]


class ShiftedPositions(Shifted):
    """In slot j, training favours half of the modules, from the j-th on, and the test the others.

    If `k` is below the number of modules, some are rarer on one side, and so pairs shift too.

    >>> uniform = benchmark("uniform")
    >>> found = shifts(uniform, *ShiftedPositions(alpha=1).tasks(uniform))
    >>> found["position_shift"] > 1, found["pair_shift"] < 0.2
    (True, True)
    """

    kind: Literal["shifted_positions"] = "shifted_positions"

    def favoured(self, tasks: Numbers, modules: int) -> NDArray[np.bool_]:
        return 2 * ((tasks - np.arange(self.k)) % modules) < modules


class ShiftedPairs(Shifted):
    """Of each two modules, training favours one order side by side, and the test the other.

    With the modules in a ring, training favours a step forward by less than half of it. Of two
    opposite modules it favours the lower first.

    >>> uniform = benchmark("uniform")
    >>> found = shifts(uniform, *ShiftedPairs(alpha=1).tasks(uniform))
    >>> found["position_shift"] < 0.2, found["pair_shift"] > 1
    (True, True)
    """

    kind: Literal["shifted_pairs"] = "shifted_pairs"
    k: int = Field(default=6, ge=2)

    def favoured(self, tasks: Numbers, modules: int) -> NDArray[np.bool_]:
        step = np.diff(tasks)
        return np.where(2 * abs(step) == modules, step > 0, 2 * (step % modules) < modules)
