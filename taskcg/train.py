"""Training (A.4, A.5): the recipe, the batches, the loss, the schedule, and one loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.random import RandomState
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from taskcg.batched import ALPHABET, INPUT_LENGTH
from taskcg.prompts import Prompts
from taskcg.seeding import sample_balanced
from taskcg.settings import Settings

ROUND = 8192  # examples are made so many at a time, which is far quicker than batch by batch
Rounds = Callable[[int], Iterable[Tensor]]  # the batches of the round that starts at a step
Step = Callable[[Tensor, float], Tensor]  # from a batch and a share of the peak rate, to the loss


class Recipe(Settings):
    """How a model is sized, trained and scored. The defaults are the paper's."""

    width: PositiveInt = 120
    heads: PositiveInt = 6
    layers: int = Field(default=3, gt=0, le=1000)
    embedding_std: PositiveFloat = 0.02
    matrix_std: PositiveFloat = 0.02

    steps: int = Field(default=19_600, gt=0, le=10**9)  # 100 epochs of 196 batches
    batch: PositiveInt = 512
    examples: PositiveInt | None = 100_000  # None: fresh inputs at every step
    curriculum: NonNegativeInt = 0  # steps until all training tasks are in use
    # The share of the steps over which the lengths of tasks come in by turns, shortest first.
    stages: float | None = Field(default=None, ge=0, le=1)  # None: tasks are drawn evenly
    retries: NonNegativeInt = 0  # times that an underfit run starts again, with twice the steps

    loss: Literal["all", "expected", "written"] = "all"  # `Loss` explains them
    optimiser: Literal["adamw", "muon"] = "adamw"
    adamw_rate: PositiveFloat = 3e-4
    muon_rate: PositiveFloat = 0.01
    momentum: float = Field(default=0.9, ge=0, lt=1)  # Muon's
    weight_decay: float = Field(default=0.1, ge=0)
    warmup: NonNegativeInt = 100
    schedule: Literal["cosine", "linear"] = "cosine"
    falling: float = Field(default=0.9, gt=0, le=1)  # linear: the last share of steps
    mixed_precision: bool = False  # multiply in 16 bits where the hardware can

    test_examples: PositiveInt = 10_000
    other_examples: PositiveInt = 10_000  # for `seen`, and for each other k
    per_task: NonNegativeInt = 1  # the fewest examples of a test task
    curve_examples: PositiveInt = 512


def epochs(prompts: Prompts, tasks: Tensor, recipe: Recipe, rng: RandomState) -> Rounds:
    """The paper's way: one fixed data set, shuffled for each epoch. A last batch may be short."""
    assert recipe.examples is not None
    parts = sample_balanced(tasks, recipe.examples, rng).split(ROUND)
    data = torch.cat([prompts.draw(part, rng).short() for part in parts])

    def epoch(_: int) -> Iterable[Tensor]:
        order = torch.from_numpy(rng.permutation(len(data)))
        return (data[rows].long() for rows in order.split(recipe.batch))

    return epoch


def fresh_rounds(prompts: Prompts, tasks: Tensor, recipe: Recipe, rng: RandomState) -> Rounds:
    """Our quicker way: new inputs at every step, for tasks that may come in gradually."""
    tasks = sample_balanced(tasks, len(tasks), rng)
    lengths = tasks.count_nonzero(1).numpy()  # `id` is module 0
    by_length, sizes = lengths.argsort(kind="stable"), np.unique(lengths, return_counts=True)[1]

    def round_from(first: int) -> Iterable[Tensor]:
        steps = range(first, first + max(1, ROUND // recipe.batch))
        draws = rng.random_sample((len(steps), recipe.batch))
        if recipe.stages is None:
            pools = [tasks_in_use(step, len(tasks), recipe.curriculum) for step in steps]
            picks = (draws * np.array(pools)[:, None]).astype(int)
        else:
            ranks = np.array([lengths_in_use(step, len(sizes), recipe) for step in steps])
            starts = sizes.cumsum() - sizes
            picks = by_length[starts[ranks] + (draws * sizes[ranks]).astype(int)]
        return prompts.draw(tasks[picks.ravel()], rng).split(recipe.batch)

    return round_from


def tasks_in_use(step: int, tasks: int, curriculum: int) -> int:
    """The curriculum: two tasks while attention forms, and then a quadratic rise to all."""
    hold = curriculum // 8
    if step >= curriculum:
        return tasks
    progress = max(0, step - hold) / (curriculum - hold)
    return min(tasks, 2 + int(tasks * progress**2))


def lengths_in_use(step: int, lengths: int, recipe: Recipe) -> np.ndarray:
    """Which length each example of a batch has, as its rank from the shortest.

    They come in by turns. The longest so far fills half of a batch, and the others share the rest.

    >>> lengths_in_use(30, 4, Recipe(steps=100, batch=8, stages=0.5, examples=None))
    array([2, 0, 2, 1, 2, 0, 2, 1])
    """
    turn = recipe.steps * (recipe.stages or 0) / lengths
    longest = min(lengths - 1, int(step / turn)) if turn else lengths - 1
    places = np.arange(recipe.batch)
    return np.where(places % 2, (places // 2 + step) % max(1, longest), longest)


def batches(rounds: Rounds, steps: int, step: int = 0) -> Iterator[Tensor]:
    """A batch [B, T + 1] for each step, round after round."""
    while step < steps:
        for batch in islice(rounds(step), steps - step):
            yield batch
            step += 1


@dataclass(frozen=True)
class Loss:
    """The cross-entropy of next tokens, in three forms. A model's place t predicts token t + 1.

    all       The paper's. Every token after the first is predicted, the prompt's too.
    written   Only the tokens that the model writes when it is scored.
    expected  `all` on average, without the noise of the prompt's random letters. The target for
              such a letter is its true distribution: even, over those that its input lacks so far.
    """

    first: int = 0  # the first place that is scored
    inputs: tuple[int, ...] = ()  # for each input scored by its distribution, its first place

    @classmethod
    def named(cls, name: str, prompts: Prompts) -> Self:
        if name == "written":
            return cls(first=prompts.given - 1)
        if name == "expected":
            return cls(inputs=tuple(range(prompts.slots + 1, prompts.given - 1, INPUT_LENGTH + 1)))
        return cls()

    def __call__(self, logits: Tensor, examples: Tensor) -> Tensor:
        """The mean over scored places, from logits [B, T, vocabulary] and examples [B, T + 1]."""
        logs, targets = logits.float().log_softmax(-1), examples[:, 1:]
        true = logs.gather(-1, targets[..., None])[..., 0]  # [B, T]
        total = true[:, self.first :].sum()
        for start in self.inputs:
            span = slice(start, start + INPUT_LENGTH)
            letters = logs[:, span, : len(ALPHABET)]  # [B, 6 places, 26]
            own = letters.gather(-1, targets[:, None, span].expand(-1, INPUT_LENGTH, -1))
            free = letters.sum(-1) - own.tril(-1).sum(-1)  # less the letters at earlier places
            choices = len(ALPHABET) - torch.arange(INPUT_LENGTH, device=logs.device)
            total = total + (free / choices - true[:, span]).sum()
        return -total / true[:, self.first :].numel()


def rate_factor(recipe: Recipe, step: int) -> float:
    """The share of the peak learning rate at a step, counted from 1. It ends at 2%."""
    if step <= recipe.warmup:
        return step / recipe.warmup
    if recipe.schedule == "cosine":
        progress = (step - recipe.warmup) / (recipe.steps - recipe.warmup)
        return 0.02 + 0.49 * (1 + math.cos(math.pi * progress))
    return min(1.0, max(0.02, (1 - step / recipe.steps) / recipe.falling))


def optimisers_for(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """The paper's AdamW. If the recipe says so, Muon takes the matrices of the linear layers."""
    linear = {layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)}
    linear -= {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
    matrices, tables, gains = list[Tensor](), list[Tensor](), list[Tensor]()
    for name, weight in model.named_parameters():
        if recipe.optimiser != "muon" or weight not in linear or not weight.requires_grad:
            (tables if weight.dim() > 1 else gains).append(weight)
            continue
        # Queries, keys and values are three matrices to Muon, so it gets a view of each.
        count, weight.grad = 3 if name.endswith("qkv.weight") else 1, torch.zeros_like(weight)
        for matrix, grad in zip(weight.data.chunk(count), weight.grad.chunk(count), strict=True):
            matrix.grad = grad
            matrices.append(matrix)
    groups: list[dict[str, Any]] = [{"params": tables}, {"params": gains, "weight_decay": 0}]
    decay = recipe.weight_decay
    adamw = torch.optim.AdamW(groups, recipe.adamw_rate, (0.9, 0.95), weight_decay=decay)
    if not matrices:
        return [adamw]
    return [adamw, torch.optim.Muon(matrices, recipe.muon_rate, decay, recipe.momentum)]


class PlainStep:
    """One step of training in plain PyTorch, for any network that maps tokens to logits."""

    def __init__(self, model: nn.Module, recipe: Recipe, loss: Loss) -> None:
        self.model, self.loss, self.optimisers = model, loss, optimisers_for(model, recipe)

    def __call__(self, batch: Tensor, factor: float) -> Tensor:
        self.model.zero_grad(set_to_none=False)  # in place, since Muon holds views of them
        loss = self.loss(self.model(batch[:, :-1]), batch)
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = factor * optimiser.defaults["lr"]
            optimiser.step()
        return loss.detach()


def train(
    model: nn.Module, data: Iterable[Tensor], recipe: Recipe, step: Step, done: int = 0
) -> Iterator[Tensor]:
    """Learn from each batch, and yield its loss. `done` steps were taken before these.

    Between two steps the caller may score the model, save it, or stop.
    """
    device = next(model.parameters()).device
    for number, batch in enumerate(data, start=done + 1):
        yield step(batch.to(device, non_blocking=True), rate_factor(recipe, number))
