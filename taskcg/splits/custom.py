"""A split made of your own lists of tasks."""

from typing import Any, Literal

from numpy.random import RandomState
from pydantic import Field, model_validator

from taskcg.modules import IDENTITY, Benchmark, Task, without_identity
from taskcg.samplers import MOST_SLOTS, Sides, Split
from taskcg.settings import check_range
from twinaudit.errors import InputError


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
                raise InputError(f"{side} must list one or more tasks, as tuples of module names")
        everything = [*sides["train"], *sides["test"]]
        longest = max(map(len, everything))
        check_range("slots", slots := given.get("slots", longest), longest, MOST_SLOTS)
        for side, tasks in sides.items():
            sides[side] = list(dict.fromkeys(padded(task, slots) for task in tasks))
        if both := set(sides["train"]) & set(sides["test"]):
            raise InputError(f"the task {' '.join(min(both))} is on both sides")
        k = max(len(without_identity(task)) for task in everything)
        if given.get("k") not in (None, 0, k):
            raise InputError(f"k = {given['k']}, but the tasks make it {k}; leave it out")
        return given | sides | {"k": k, "slots": slots}

    def check(self, bench: Benchmark) -> None:
        bench.check(sorted({name for task in self.train + self.test for name in task}))

    def divide(self, bench: Benchmark, rng: RandomState) -> Sides:
        return list(self.train), list(self.test)
