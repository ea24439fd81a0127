"""From a run to a trained model and its record. No files and no Dask."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict

import torch
from pydantic import BaseModel
from torch import Tensor

from taskcg.base import machine
from taskcg.base.chance import spread, stream
from taskcg.model import Transformer
from taskcg.runs.checkpoints import Saved, saved_bytes
from taskcg.runs.records import FORMAT, Attempt, Point, Record
from taskcg.runs.run import METHOD, Run
from taskcg.runs.sizes import check_memory
from taskcg.splits.paper import WithinK
from taskcg.splits.split import MOST_TASKS, all_tasks, count_tasks
from taskcg.tasks.modules import Task, without_identity
from taskcg.training.batches import Bookmark, batches
from taskcg.training.decoding import decode, full_accuracy
from taskcg.training.losses import Loss
from taskcg.training.scoring import score
from taskcg.training.trainer import Trainer
from twinaudit.terminal import say

CURVE_POINTS = 10
# Called after every step with (steps taken, steps planned). It may raise to stop the training.
Watcher = Callable[[int, int], None]


class Progress(BaseModel):
    """How far a run has got. With the optimiser's tensors, it is all that going on needs."""

    attempts: list[Attempt] = []  # those that have ended
    devices: list[str] = []
    step: int = 0  # of the present attempt, as is the rest
    bookmark: Bookmark = Bookmark()
    curve: list[Point] = []
    loss: float = 0  # summed over the steps since the curve's last point
    seconds: float = 0


def examples(run: Run, tasks: list[Task], count: int, purpose: str) -> Tensor:
    rng = stream(run.seed, purpose)
    return run.prompts.draw(spread(run.bench.numbers(tasks), count, rng), rng)


def tests_of(run: Run, test: list[Task]) -> dict[int, Tensor]:
    """The examples to score, by k. A within-k model with spare slots also meets every other k."""
    split, bench, recipe = run.split, run.bench, run.recipe
    tests = {}
    for k in split.test_ks(bench):
        tasks = test if k == split.k else [t for t in test if len(without_identity(t)) == k]
        count = max(recipe.test_examples, recipe.per_task * len(tasks))
        tests[k] = examples(run, tasks, count, "test")
    if isinstance(split, WithinK) and split.slots > split.k:
        for k in range(1, min(split.slots, len(bench.modules)) + 1):
            if k != split.k and count_tasks(bench, k, split.slots) <= MOST_TASKS:
                tasks = all_tasks(bench, k, split.slots)
                tests[k] = examples(run, tasks, recipe.other_examples, f"k = {k}")
    return dict(sorted(tests.items()))


@machine.usual_torch()
def train(
    run: Run,
    device: torch.device,
    watch: Watcher = lambda step, steps: None,
    state: Saved | None = None,
    seconds: float = math.inf,
) -> tuple[Transformer, Record] | bytes:
    """Train on from `state`, and score. After about so many `seconds`, return a state instead."""
    check_memory(run)
    commit = machine.commit()  # remembered now: the checkout may change while this trains
    prompts, (train_tasks, test_tasks) = run.prompts, run.tasks()
    seen = examples(run, train_tasks, run.recipe.other_examples, "seen")
    tests = tests_of(run, test_tasks)
    nearest = tests[run.split.test_ks(run.bench)[0]]
    samples = [data[: run.recipe.curve_examples] for data in (seen, nearest)]
    most = max(len(without_identity(task)) for task in train_tasks)
    longest = [task for task in train_tasks if len(without_identity(task)) == most]

    memory, about = state or ({}, {})
    at, until = Progress(**about), time.monotonic() + seconds
    at.devices = list(dict.fromkeys([*at.devices, machine.describe(device)]))
    while True:  # once for each attempt
        recipe = run.recipe.of_attempt(len(at.attempts))
        model = Transformer(run.shape)
        model.initialise(run.seed, recipe.embedding_std, recipe.matrix_std)
        trainer = Trainer(model.to(device), recipe, Loss.named(recipe.loss, prompts))
        trainer.optimiser.restore(memory, at.step)

        marks = {-(-recipe.steps * point // CURVE_POINTS) for point in range(1, CURVE_POINTS + 1)}
        tasks, rng = run.bench.numbers(train_tasks), stream(run.seed, "batches")
        loss, began = torch.tensor(float(at.loss), device=device), time.monotonic() - at.seconds
        for batch in batches(prompts, tasks, recipe, rng, at.step, at.bookmark):
            loss += trainer.step(batch)
            at.step += 1
            watch(at.step, recipe.steps)
            pausing = time.monotonic() > until and at.step < recipe.steps
            if at.step in marks or pausing:
                check_finite(loss, trainer, at.step)
            if at.step in marks:
                mean = float(loss / (at.step - (at.curve[-1].step if at.curve else 0)))
                known, unseen = (full_accuracy(model, prompts, data) for data in samples)
                at.curve.append(Point(step=at.step, loss=round(mean, 5), seen=known, test=unseen))
                loss.zero_()
            if pausing:
                at.loss, at.seconds = float(loss), time.monotonic() - began
                return saved_bytes(run.key, trainer.optimiser.memory, at.model_dump())

        spent, fit = round(time.monotonic() - began, 2), full_accuracy(model, prompts, seen)
        at.attempts.append(Attempt(steps=at.step, seen=fit, seconds=spent))
        on_longest = None  # they may be too few to show in `seen`
        if len(longest) < len(train_tasks):
            drawn = examples(run, longest, run.recipe.other_examples, "longest")
            on_longest = full_accuracy(model, prompts, drawn)
            fit = min(fit, on_longest)
        if fit >= run.bench.fitted_from or len(at.attempts) > recipe.retries:
            break
        memory, at = {}, Progress(attempts=at.attempts, devices=at.devices)

    return model, Record(
        format=FORMAT,
        method=METHOD,
        key=run.key,
        name=run.name,
        run=run.stored_settings,
        recipe=run.recipe.model_dump(),
        shape=asdict(run.shape),
        modules=list(run.bench.names),
        behaviour=run.behaviour,
        train_tasks=len(train_tasks),
        underfit=fit < run.bench.fitted_from,
        seen_longest=on_longest,
        attempts=at.attempts,
        curve=at.curve,
        evaluations={
            k: score(prompts, train_tasks, truth, decode(model, prompts, truth))
            for k, truth in tests.items()
        },
        device=", then ".join(at.devices),
        engine=trainer.engine,
        versions=machine.versions(),
        commit=commit,
    )


def check_finite(loss: Tensor, trainer: Trainer, step: int) -> None:
    if not (loss.isfinite() and trainer.optimiser.weights.isfinite().all()):
        raise FloatingPointError(f"training diverged by step {step}: try a lower learning rate")


def fit(run: Run, device: str | None = None) -> tuple[Transformer, Record]:
    """Train one run in this process, with a line of progress now and then. Nothing is stored."""
    start = spoke = time.monotonic()

    def watch(step: int, steps: int) -> None:
        nonlocal spoke
        if time.monotonic() - spoke > 10 or step == steps:
            spoke = time.monotonic()
            say(f"step {step} of {steps} after {spoke - start:.0f} s")

    trained = train(run, machine.pick_device(device), watch)
    assert isinstance(trained, tuple), "with no limit of time, it never pauses"
    return trained[0].cpu(), trained[1]
