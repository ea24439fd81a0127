"""The examples that a model trains on, step by step."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor

from taskcg.base.chance import spread
from taskcg.runs.recipes import Recipe
from taskcg.tasks.letters import draw_inputs
from taskcg.tasks.prompts import Prompts

BULK = 8192  # examples made at once


def tasks_in_use(step: int, tasks: int, curriculum: int) -> int:
    """The curriculum: two tasks while attention forms, and then a quadratic rise to all."""
    hold = curriculum // 8
    if step >= curriculum:
        return tasks
    progress = max(0, step - hold) / (curriculum - hold)
    return min(tasks, 2 + int(tasks * progress**2))


def fresh(
    prompts: Prompts, tasks: Tensor, recipe: Recipe, rng: RandomState, start: int
) -> Iterator[Tensor]:
    tasks = spread(tasks, len(tasks), rng)
    steps = max(1, BULK // recipe.batch)
    for first in count(0, steps):
        pools = [tasks_in_use(first + step, len(tasks), recipe.curriculum) for step in range(steps)]
        # [steps, batch]: for each step, places among the tasks that it has in use.
        picks = rng.random_sample((steps, recipe.batch)) * np.array(pools)[:, None]
        rows = torch.from_numpy(picks).long().flatten().to(tasks.device)
        inputs = draw_inputs(rng, len(rows), prompts.bench.inputs).to(tasks.device)
        if first + steps > start:  # earlier steps need only use up their random numbers
            yield from prompts.encode(tasks[rows], inputs).split(recipe.batch)[
                max(0, start - first) :
            ]


def epochs(prompts: Prompts, tasks: Tensor, recipe: Recipe, rng: RandomState) -> Iterator[Tensor]:
    """One fixed data set, shuffled for each epoch. An epoch's last batch may be short."""
    assert recipe.examples is not None
    parts = spread(tasks, recipe.examples, rng).split(BULK)
    data = torch.cat([prompts.draw(part, rng).short() for part in parts])
    while True:
        for rows in (
            torch.from_numpy(rng.permutation(len(data))).to(data.device).split(recipe.batch)
        ):
            yield data[rows].long()


def batches(
    prompts: Prompts, tasks: Tensor, recipe: Recipe, rng: RandomState, start: int = 0
) -> Iterator[Tensor]:
    """The batches of the tasks that follow `start` steps, on the tasks' device."""
    if recipe.examples is None:
        return islice(fresh(prompts, tasks, recipe, rng, start), recipe.steps - start)
    return islice(epochs(prompts, tasks, recipe, rng), start, recipe.steps)
