"""From runs to trained models and their records. No files and no Dask."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

import torch
from torch import Tensor

from taskcg.base import machine
from taskcg.base.chance import spread, stream
from taskcg.model import Transformer
from taskcg.runs.recipes import Recipe
from taskcg.runs.records import FORMAT, Attempt, Evaluation, Point, Record
from taskcg.runs.run import METHOD, Run
from taskcg.splits.paper import WithinK
from taskcg.splits.split import MOST_TASKS, all_tasks, count_tasks
from taskcg.training.batches import batches
from taskcg.training.decoding import decode, full_accuracy
from taskcg.training.losses import Loss
from taskcg.training.scoring import score
from taskcg.training.trainer import Trainer

CURVE_POINTS = 10
# Called after every step with (steps taken, steps planned). It may raise to stop the job.
Watcher = Callable[[int, int], None]
Outcome = tuple[Transformer, Record] | FloatingPointError


@dataclass
class Member:
    """A run while it trains."""

    run: Run

    def __post_init__(self) -> None:
        self.train_tasks, test_tasks = self.run.tasks()
        self.train = self.run.bench.numbers(self.train_tasks)
        recipe, test = self.run.recipe, self.run.bench.numbers(test_tasks)
        self.seen = self.examples(self.train, recipe.other_examples, "seen")
        self.test = self.examples(
            test, max(recipe.test_examples, recipe.per_task * len(test)), "test"
        )
        self.attempts: list[Attempt] = []

    def examples(self, tasks: Tensor, count: int, purpose: str) -> Tensor:
        rng = stream(self.run.seed, purpose)
        return self.run.prompts.draw(spread(tasks, count, rng), rng)

    def restart(self, device: torch.device) -> None:
        recipe = self.run.recipe
        self.model = Transformer(self.run.shape)
        self.model.initialise(self.run.seed, recipe.embedding_std, recipe.matrix_std)
        self.model.to(device)
        self.curve: list[Point] = []
        self.diverged: FloatingPointError | None = None

    def measure(self, step: int, loss: Tensor) -> None:
        if not loss.isfinite():
            error = FloatingPointError(f"diverged: the loss was {float(loss)} by step {step}")
            self.diverged = self.diverged or error
            return
        seen, test = (
            full_accuracy(self.model, self.run.prompts, data[: self.run.recipe.curve_examples])
            for data in (self.seen, self.test)
        )
        self.curve.append(Point(step=step, loss=round(float(loss), 5), seen=seen, test=test))

    @property
    def underfit(self) -> bool:
        return self.attempts[-1].seen < self.run.bench.fitted_from

    def evaluations(self) -> dict[int, Evaluation]:
        run, split = self.run, self.run.split
        sets = {split.k: self.test}
        if isinstance(split, WithinK) and split.slots > split.k:
            for k in set(range(1, min(split.slots, len(run.bench.modules)) + 1)) - {split.k}:
                if count_tasks(run.bench, k, split.slots) <= MOST_TASKS:
                    tasks = run.bench.numbers(all_tasks(run.bench, k, split.slots))
                    sets[k] = self.examples(tasks, run.recipe.other_examples, f"k = {k}")
        return {
            k: score(run.prompts, self.train_tasks, truth, decode(self.model, run.prompts, truth))
            for k, truth in sorted(sets.items())
        }

    def finish(self, engine: str, stack: int) -> Outcome:
        if self.diverged:
            return self.diverged
        run = self.run
        return self.model, Record(
            format=FORMAT,
            method=METHOD,
            key=run.key,
            name=run.name,
            run=run.model_dump(),
            recipe=run.recipe.model_dump(),
            shape=asdict(run.shape),
            modules=list(run.bench.names),
            behaviour=run.behaviour,
            train_tasks=len(self.train_tasks),
            underfit=self.underfit,
            attempts=self.attempts,
            curve=self.curve,
            evaluations=self.evaluations(),
            device=machine.describe(self.model.tokens.weight.device),
            engine=engine,
            stack=stack,
            versions=machine.versions(),
            commit=machine.commit(),
        )


def attempt(members: list[Member], recipe: Recipe, device: torch.device, watch: Watcher) -> str:
    """Train the members from their initial weights, and return the name of the engine."""
    for member in members:
        member.restart(device)
    loss = Loss.named(recipe.loss, members[0].run.prompts)
    trainer = Trainer([member.model for member in members], recipe, loss)
    data = [
        batches(m.run.prompts, m.train.to(device), recipe, stream(m.run.seed, "batches"))
        for m in members
    ]
    marks = {-(-recipe.steps * point // CURVE_POINTS) for point in range(1, CURVE_POINTS + 1)}
    start, total, last = time.perf_counter(), torch.zeros(len(members), device=device), 0
    for step, losses in enumerate(trainer.steps(data), start=1):
        total += losses
        watch(step, recipe.steps)
        if step in marks:
            for member, mean in zip(members, total / (step - last), strict=True):
                member.measure(step, mean)
            total, last = total.zero_(), step
            if all(member.diverged for member in members):
                break
    seconds = round((time.perf_counter() - start) / len(members), 2)
    for member in members:
        seen = full_accuracy(member.model, member.run.prompts, member.seen)
        member.attempts.append(Attempt(steps=recipe.steps, seen=seen, seconds=seconds))
    return trainer.engine


def train_together(
    runs: list[Run], device: torch.device, watch: Watcher = lambda step, steps: None
) -> list[Outcome]:
    """Train runs of one shape and recipe as a stack. One that diverges does not stop the rest."""
    if len({(run.shape, run.recipe) for run in runs}) != 1:
        raise ValueError("runs that train together must share their shape and recipe")
    machine.commit()  # remembered now: the checkout may change while this trains
    recipe, outcomes = runs[0].recipe, dict[int, Outcome]()
    waiting = dict(enumerate(map(Member, runs)))
    for retries in reversed(range(recipe.retries + 1)):
        engine, stack = attempt(list(waiting.values()), recipe, device, watch), len(waiting)
        for place, member in list(waiting.items()):
            if member.diverged or not (member.underfit and retries):
                outcomes[place] = waiting.pop(place).finish(engine, stack)
        if not waiting:
            break
        longer = {"steps": 2 * recipe.steps, "curriculum": 2 * recipe.curriculum}
        recipe = recipe.model_copy(update=longer)
    return [outcomes[place] for place in range(len(runs))]


def fit(run: Run, device: str | None = None) -> tuple[Transformer, Record]:
    """Train one run in this process, with a line of progress now and then. Nothing is stored."""
    start = spoke = time.monotonic()

    def watch(step: int, steps: int) -> None:
        nonlocal spoke
        if time.monotonic() - spoke > 10 or step == steps:
            spoke = time.monotonic()
            print(f"step {step} of {steps} after {spoke - start:.0f} s", flush=True)

    with machine.one_thread():  # as on a sweep's workers, to get the same numbers
        (outcome,) = train_together([run], machine.pick_device(device), watch)
    if isinstance(outcome, FloatingPointError):
        raise FloatingPointError(f"{run.name} {outcome}")
    return outcome[0].cpu(), outcome[1]
