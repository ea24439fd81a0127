"""Around the loop of `taskcg.train`: the learning curve, retries, pauses and the record.

Training can stop after any step, and go on later as if it never had.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice

import numpy as np
import torch
from numpy.random import RandomState
from pydantic import BaseModel
from torch import Tensor, nn

from taskcg.base import machine
from taskcg.evaluate import full_accuracy
from taskcg.model import Transformer
from taskcg.runs.recipes import of_attempt
from taskcg.runs.records import FORMAT, Attempt, Point, Record
from taskcg.runs.run import METHOD, Run
from taskcg.runs.sizes import check_trainable
from taskcg.runs.store import Saved, saved_bytes
from taskcg.train import Loss, PlainStep, Rounds, batches, train
from taskcg.training.fast_step import FastStep
from taskcg.training.scoring import Scorer
from twinaudit.terminal import say

CURVE_POINTS = 10


class Bookmark(BaseModel):
    """The step at which the latest round of batches began, and the random numbers' state then."""

    step: int = 0
    words: list[int] = []
    place: int = 0

    def batches(self, rounds: Rounds, rng: RandomState, done: int, steps: int) -> Iterator[Tensor]:
        """The batches after `done` steps. The mark is kept up, and spares making earlier rounds."""

        def marked(step: int) -> Iterable[Tensor]:
            state = rng.get_state(legacy=False)["state"]
            self.step, self.words, self.place = step, state["key"].tolist(), state["pos"]
            return rounds(step)

        if self.step:
            rng.set_state(("MT19937", np.array(self.words, np.uint32), self.place, 0, 0.0))
        return islice(batches(marked, steps, self.step), done - self.step, None)


class RunState(BaseModel):
    """How far a run has got. With the tensors of its step, it is all that going on needs."""

    attempts: list[Attempt] = []  # those that have ended
    devices: list[str] = []
    step: int = 0  # of the present attempt, as is the rest
    bookmark: Bookmark = Bookmark()
    curve: list[Point] = []
    loss: float = 0  # summed over the steps since the curve's last point
    seconds: float = 0


class ResumableStep(PlainStep):
    """The plain step, with its model's and its optimisers' tensors by name."""

    engine = "torch.optim"

    def state(self) -> dict[str, Tensor]:
        found = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for weight, values in optimiser.state_dict()["state"].items():
                found |= {f"{number}/{weight}/{name}": value for name, value in values.items()}
        return found

    def restore(self, state: dict[str, Tensor], steps: int) -> None:
        owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for path, value in state.items():
            owner, _, name = path.rpartition("/")
            owners[owner][name] = value
        self.model.load_state_dict(owners.pop("model"))
        for number, optimiser in enumerate(self.optimisers):
            saved = {int(o[2:]): values for o, values in owners.items() if o[0] == str(number)}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": saved})


class Training:
    """One run, from its start or from a saved state. Use it within `machine.torch_defaults`."""

    model: nn.Module
    step: FastStep | ResumableStep

    def __init__(self, run: Run, device: torch.device, saved: Saved | None = None) -> None:
        check_trainable(run)
        self.run, self.device, self.scorer = run, device, Scorer(run)
        self.commit = machine.commit()  # remembered now: the checkout may change while this trains
        self.tensors, about = saved or ({}, {})
        self.at = RunState(**about)
        self.at.devices = list(dict.fromkeys([*self.at.devices, machine.describe(device)]))

    def steps(self, threads: int = 1) -> Iterator[tuple[int, int]]:
        """Train, and between two steps yield how many are taken, and how many are planned."""
        while True:
            yield from self.attempt(threads)
            self.fitted = self.scorer.seen(self.model)
            seconds = round(time.monotonic() - self.began, 2)
            attempt = Attempt(steps=self.at.step, seen=self.fitted.seen, seconds=seconds)
            self.at.attempts.append(attempt)
            if not self.fitted.underfit or len(self.at.attempts) > self.run.recipe.retries:
                return
            self.tensors, self.at = {}, RunState(attempts=self.at.attempts, devices=self.at.devices)

    def attempt(self, threads: int) -> Iterator[tuple[int, int]]:
        run, at = self.run, self.at
        self.recipe = recipe = of_attempt(run.recipe, len(at.attempts))
        self.model, loss = run.new_model().to(self.device), Loss.named(recipe.loss, run.prompts)
        data = at.bookmark.batches(*run.rounds(recipe), at.step, recipe.steps)
        if run.is_stock and isinstance(self.model, Transformer):
            self.step = FastStep(self.model, recipe, loss, threads)
        else:
            self.step, data = ResumableStep(self.model.train(), recipe, loss), self.seeded(data)
        if self.tensors:
            self.step.restore(self.tensors, at.step)
        self.loss, self.began = torch.tensor(at.loss, device=self.device), time.monotonic()
        self.began -= at.seconds
        points = {-(-recipe.steps * n // CURVE_POINTS) for n in range(1, CURVE_POINTS + 1)}
        for value in train(self.model, data, recipe, self.step, at.step):
            self.loss, at.step = self.loss + value, at.step + 1
            if at.step in points:
                self.add_point()
            if at.step < recipe.steps:
                yield at.step, recipe.steps

    def seeded(self, data: Iterator[Tensor]) -> Iterator[Tensor]:
        """Each step has a seed of its own, so that dropout is the same after a pause."""
        for batch in data:
            machine.seed_globally(f"{self.run.seed}, step {self.at.step}", self.device)
            yield batch

    def check_finite(self) -> None:
        if not all(tensor.isfinite().all() for tensor in (self.loss, *self.model.parameters())):
            step = self.at.step
            raise FloatingPointError(f"training diverged by step {step}: try a lower learning rate")

    def add_point(self) -> None:
        self.check_finite()
        at, prompts = self.at, self.run.prompts
        mean = float(self.loss / (at.step - (at.curve[-1].step if at.curve else 0)))
        seen, test = (
            full_accuracy(self.model.eval(), prompts, data) for data in self.scorer.samples
        )
        at.curve.append(Point(step=at.step, loss=round(mean, 5), seen=seen, test=test))
        self.model.train(at.step < self.recipe.steps)
        self.loss.zero_()

    def state(self) -> bytes:
        """What a later `Training` goes on from."""
        self.check_finite()
        self.at.loss, self.at.seconds = float(self.loss), time.monotonic() - self.began
        return saved_bytes(self.run.key, self.step.state(), self.at.model_dump())

    def record(self) -> Record:
        """Score the model, once its steps have ended."""
        run, sizes = self.run, asdict(self.run.shape)
        return Record(
            format=FORMAT,
            method=METHOD,
            key=run.key,
            name=run.name,
            run=run.stored_settings,
            recipe=run.recipe.model_dump(),
            shape={name: sizes[name] for name in ("vocabulary", "context")} if run.model else sizes,
            modules=list(run.bench.names),
            behaviour=run.behaviour,
            train_tasks=len(self.scorer.train),
            underfit=self.fitted.underfit,
            seen_longest=self.fitted.longest,
            attempts=self.at.attempts,
            curve=self.at.curve,
            evaluations=self.scorer.evaluate(self.model, run.is_stock),
            device=", then ".join(self.at.devices),
            engine=self.step.engine,
            versions=machine.versions(),
            commit=self.commit,
        )


def fit(run: Run, device: str | None = None) -> tuple[nn.Module, Record]:
    """Train one run in this process, with a line of progress now and then. Nothing is stored.

    On a CPU the kernel takes as many threads as PyTorch has, which changes no number.
    """
    start = spoke = time.monotonic()
    threads = torch.get_num_threads()
    with machine.torch_defaults():
        training = Training(run, machine.pick_device(device))
        for step, steps in training.steps(threads):
            if time.monotonic() - spoke > 10:
                spoke = time.monotonic()
                say(f"step {step} of {steps} after {spoke - start:.0f} s")
        say(f"step {training.at.step} of {training.at.step} after {time.monotonic() - start:.0f} s")
        record = training.record()
    return training.model.cpu(), record
